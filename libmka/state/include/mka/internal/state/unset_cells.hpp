#pragma once

#include <cstddef>
#include <map>
#include <mka/state/snapshot.hpp>
#include <string_view>
#include <vector>

// An *unset* cell is one that an old save of an attached game has no value for. A load does not
// write it, so the member keeps the value that the game's constructor gave it. All cells of a
// column that the save lacks are unset.
//
// While a save is migrated, a column with only some unset cells has a *mask*: a boolean column in
// the same table, so that it follows the rows when they are added, moved or removed.

namespace mka {

bool is_unset_mask(const ColumnInfo& column);
/// Returns the mask of `column`, if it has one.
std::optional<ColumnRef> find_unset_mask(const Schema& schema, ColumnRef column);
/// Returns the mask of `column`, after adding one in which no cell is unset if there was none.
ColumnRef add_unset_mask(Snapshot& state, ColumnRef column);
bool is_unset(const Snapshot& state, ColumnRef column, std::size_t row);

/// What a load must leave as the game constructs it, by the indices of the current schema.
struct UnsetCells {
  /// For each column that has unset cells: which rows, or an empty vector for all rows.
  std::map<ColumnRef, std::vector<bool>> columns = {};
  /// For each table: the rows that are new, with their lists, or an empty vector if the entire
  /// container is new.
  std::map<std::size_t, std::vector<bool>> tables = {};

  bool contains(ColumnRef column, std::size_t row) const;
  bool is_new_row(std::size_t table, std::size_t row) const;
  bool is_new_table(std::size_t table) const;
};

}  // namespace mka
