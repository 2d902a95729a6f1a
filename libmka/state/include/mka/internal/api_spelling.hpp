#pragma once

#include <cstdint>
#include <mka/definition.hpp>
#include <string>
#include <string_view>

// Error messages name the declaration that fixes the error. They take its spelling from here, so
// that a game is told the function of the API that it uses.

namespace mka {

/// A function that an error message recommends. A comment lists the arguments that its spelling
/// has.
enum class ApiCall : std::uint8_t {
  declare_appended,      ///< The table and the column.
  declare_former_names,  ///< The table and the column.
  rename_value,          ///< The old name.
  drop_row,              ///< The table and the name of the row.
  derived,               ///< The member.
  fixed_size,            ///< The member.
  rename_any_value,
  name_values,
  name_bits,
  name_indices,
  rebuild,
  describe_writable_text,
  has_table,
  add_table,
  has_value,
  convert_column,
  move_row,
  initialize_member,  ///< A clause that says how a member that a save lacks gets its value.
};

/// Returns `call` as the source code of `game` would spell it, with `first` and `second` as its
/// arguments: `drop_row("stock", "iron")` in C++, and `mka_drop_row(game, "stock", "iron")` in C.
std::string format_api_call(const Definition& game, ApiCall call, std::string_view first = {},
                            std::string_view second = {});

}  // namespace mka
