#pragma once

#include <cstddef>
#include <map>
#include <mka/state/rows.hpp>
#include <mka/state/snapshot.hpp>
#include <string>
#include <vector>

#include "migrate/migrate.hpp"

namespace mka::migrate {

/// Maps the stored rows of a fixed table to its new rows.
struct RowMap {
  std::vector<std::size_t> old_rows = {};  ///< For each new row, the stored one.
  std::vector<std::size_t> new_rows = {};  ///< For each stored row, the new one or `no_row`.

  bool is_removed(std::size_t row) const {
    return new_rows[row] == no_row || old_rows[new_rows[row]] != row;
  }
};

using RowMaps = std::map<std::size_t, RowMap>;  ///< By table.

struct MappedKeys {
  std::vector<RowKey> keys;
  /// For each key: the stored row in it that has a replacement, or `no_row`.
  std::vector<std::size_t> replaced_rows;
};

/// Applies `map`, which is for `target`, to the keys of the keyed table `table`. The items of a
/// list get one key.
MappedKeys map_keys(const Snapshot& state, std::size_t table, std::size_t target,
                    const RowMap& map);

/// Returns, for each row of the keyed table `table`, the replaced row of `target` in its key if the
/// entry cannot transfer to the replacement, and otherwise `no_row`. An entry transfers only if the
/// replacement has none of its own. A list transfers as a unit, and a link between a row and its
/// replacement never transfers.
std::vector<std::size_t> find_conflicts(const Snapshot& state, std::size_t table,
                                        std::size_t target, const RowMap& map);

/// Applies `map` to every cell that refers to `target`. Conflicting entries are removed, and so are
/// the entries, list items, timers and archived rows that refer to a row that maps to `no_row`.
void renumber_references(Snapshot& state, std::size_t target, const RowMap& map, Notes& notes);

/// Adds each replaced row's numbers in `name` to those of its replacement, and clears them. `name`
/// is a column of a table in `maps`, an array that such a table indexes, or a variable or relation
/// that it keys. Throws for any other `name`, and if a sum overflows.
void merge_replaced_rows(Snapshot& state, const RowMaps& maps, const std::string& name);

}  // namespace mka::migrate
