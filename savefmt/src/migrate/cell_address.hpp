#pragma once

#include <compare>
#include <cstddef>
#include <mka/state/rows.hpp>
#include <string>
#include <vector>

// Identifies cells by name, as migrations add and remove tables and columns.

namespace mka::migrate {

/// A row of a table that has row names.
struct NamedRow {
  std::string table;
  std::string name;

  friend bool operator==(const NamedRow&, const NamedRow&) = default;
  friend auto operator<=>(const NamedRow&, const NamedRow&) = default;
};

/// A cell of an entity table, an entry of a variable or relation, or an entire list.
struct CellKey {
  std::string table;
  std::string column;  ///< Empty for a variable or relation.
  RowKey row;

  /// Returns "TABLE.COLUMN" without an array's subscript, or the name of a keyed table.
  std::string get_column_path() const;

  friend bool operator==(const CellKey&, const CellKey&) = default;
  friend auto operator<=>(const CellKey&, const CellKey&) = default;
};

struct CellAddress {
  CellKey key;
  /// The named rows that the cell belongs to: as its row, array index, owner or key.
  std::vector<NamedRow> named_rows = {};
  /// Whether it belongs to an entity of a dynamic table, and so can have no start value.
  bool is_dynamic = false;
};

/// Returns the address of a cell of an entity table or archive.
CellAddress get_cell_address(const Schema& schema, ColumnRef column, std::size_t row);
/// Returns the address of the entry of `table` that has `key`, whether or not it exists.
CellAddress get_entry_address(const Schema& schema, std::size_t table, RowKey key);
/// Returns whether a key of the keyed `table` refers to named rows.
bool has_named_key(const Schema& schema, const TableInfo& table);

}  // namespace mka::migrate
