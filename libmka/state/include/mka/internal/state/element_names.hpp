#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/view.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names the rows of a described table that are the elements of an array, as the game's source code
// does: "map[21][14]" or "stock[iron]". An array of one dimension with plain indices has no such
// names, as its row numbers say the same.

namespace mka {

/// Returns "[21][14]" for element `index` of `table`, or nothing if its elements have no names.
std::optional<std::string> format_subscripts(const TableInfo& table, std::uint64_t index);
/// Returns the same after the name of the array: "map[21][14]".
std::optional<std::string> format_element(const TableInfo& table, std::uint64_t index);
/// Returns the index for what either function returns, in which any name may be a number instead.
std::optional<std::uint64_t> parse_element(const TableInfo& table, std::string_view text);

/// Returns the table whose element indices key column `key` of `table` holds: `table` itself for a
/// position, or one that owns it. Returns null if the column holds a key of the game's own.
const TableInfo* find_indexed_table(const Schema& schema, const TableInfo& table, std::size_t key);

/// Returns "map[21][14]" for a cell that stands for such an element: a pointer, or the owner or
/// position of an item of a list.
std::optional<std::string> format_element_cell(const Schema& schema, ColumnRef column,
                                               std::uint64_t raw);
/// Returns the cell of `column` that stands for the element `text`, if there is one.
std::optional<std::uint64_t> parse_element_cell(const Schema& schema, ColumnRef column,
                                                std::string_view text);

/// Returns whether each row of `table` has a name, as a named row or as an element.
bool has_row_names(const TableInfo& table);
/// Returns the names of `rows` of a table that `has_row_names`. An element of a list is named
/// without its owner.
std::vector<std::string> list_row_names(const StateView& state, std::size_t table, RowRange rows);
/// Returns the name of an element or "row NAME", and for any other row "row NUMBER".
std::string format_row(const StateView& state, std::size_t table, std::size_t row);

/// Returns the stable name of `table`, or with a `column` that of the column. A name that `schema`
/// lacks is returned as it is.
std::string find_stable_name(const Schema& schema, std::string_view table,
                             std::string_view column = {});

}  // namespace mka
