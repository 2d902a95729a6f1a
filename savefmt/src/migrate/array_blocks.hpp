#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/string_pool.hpp>
#include <string>
#include <string_view>

#include "migrate/row_block.hpp"

// Converts between the forms in which an array is stored. Each function returns false if its block
// doesn't hold a regular array, and then leaves the block unspecified.

namespace mka::migrate {

/// The names of an array that is a member of a row. They differ where the row itself is the array,
/// whose columns are "value[0]" and whose lists are "items[0]".
struct ArrayMember {
  std::string list_name;
  std::string column_name;
  /// Whether its elements have a member "value", and a member "items". Otherwise these names stand
  /// for an element itself in the array's table.
  bool has_value_member = false;
  bool has_items_member = false;
};

/// Returns whether `name` is `array`, followed by a subscript.
constexpr bool is_element_name(std::string_view name, std::string_view array) {
  return name.starts_with(array) && name.substr(array.size()).starts_with('[');
}

/// Turns the columns and lists "NAME[0]", "NAME[1]" and so on of `owner` into the list "NAME".
bool convert_subscripts_to_rows(RowBlock& owner, const ArrayMember& member);
/// Turns the first dimension of the list "NAME" of `owner` into subscripts.
bool convert_rows_to_subscripts(RowBlock& owner, const ArrayMember& member);

/// Appends the dimensions of the list "items", which is all that the rows of `array` hold, to those
/// of `array`.
bool merge_dimensions(RowBlock& array);
/// Moves the dimensions of `array` after the first `outer_count` to a list "items".
bool split_dimensions(RowBlock& array, std::size_t outer_count);

// With subscripts, an element that is a pointer has a presence column or a list, and one that is a
// `char` array is a string. A table has a row for the object, or for each character.

/// Removes the column "has" of `array`, which must be true in each row.
bool remove_presence_column(RowBlock& array);
/// Replaces each row of `array` with the one row of its list "items".
bool inline_shared_objects(RowBlock& array);
/// Turns the one column of `array`, which contains strings, into a dimension of `length`
/// characters.
bool convert_strings_to_rows(RowBlock& array, std::uint32_t length, const StringPool& strings);
/// Turns the list `member` of `owner`, which contains characters, into a column of strings.
bool convert_rows_to_strings(RowBlock& owner, const ArrayMember& member, StringPool& strings);

}  // namespace mka::migrate
