#pragma once

#include <cstddef>
#include <map>
#include <mka/definition.hpp>
#include <mka/save/load_game.hpp>
#include <set>
#include <string>
#include <vector>

#include "migrate/cell_address.hpp"
#include "migrate/row_map.hpp"

namespace mka::migrate {

class StartTracker;

/// Returns `row`, followed by each name that the game's renames and replacements lead to.
std::vector<std::string> list_successors(const Definition& definition, const NamedRow& row);

/// Accounts for the values of named rows that the game no longer has.
///
/// A migration *merges* the values that it reads from such a row, if it requests the row and a
/// replacement of it, and writes the same column of the replacement. Once nothing of the row would
/// be lost, the row can be *retired*: later migrations see its replacement, as they did in their
/// own release. It retains its index until the last stage of the load.
class RemovedRows {
 public:
  /// By stored row, then by column path: the number of values.
  using ValueCounts = std::map<std::size_t, std::map<std::string, std::size_t>>;

  RemovedRows(const Definition& definition, const LoadOptions& options)
      : definition_(definition), options_(options) {}

  bool is_retired(const NamedRow& row) const { return retired_.contains(row); }
  /// Returns whether `other` has the same retired rows and merged cells.
  bool has_same_removals(const RemovedRows& other) const {
    return retired_ == other.retired_ && merged_cells_ == other.merged_cells_;
  }
  /// Returns whether `row`, or the last row that its replacements lead to, is declared as dropped.
  bool is_finally_dropped(const NamedRow& row) const;

  /// Throws if `row` is retired.
  void record_request(const NamedRow& row);
  void record_read(const CellAddress& cell, bool is_zero);
  void record_write(const CellAddress& cell, bool is_zero);
  /// Retires the rows that the migration has merged.
  void end_migration(Snapshot& state, StartTracker& tracker, Notes& notes);
  /// Retires `row` and returns true, unless that loses a value or leaves a reference dangling. An
  /// empty `replacement` removes the row.
  bool try_retire(Snapshot& state, StartTracker& tracker, const NamedRow& row,
                  const std::string& replacement, Notes& notes);

  /// Counts the values that applying `map` to `target` would discard, apart from those that a
  /// migration has merged, or that the game or the load's options drop.
  ValueCounts count_discarded_values(const Snapshot& state, std::size_t target,
                                     const RowMap& map) const;
  /// For each row of `target` that was removed without a replacement, the columns that still need
  /// it.
  std::map<std::size_t, Notes> find_users(const Snapshot& state, std::size_t target,
                                          const RowMaps& maps) const;

 private:
  /// By column path: the cells with a nonzero value.
  using CellsByColumn = std::map<std::string, std::set<CellKey>>;
  /// The current migration's accesses to a row that it has requested.
  struct Access {
    CellsByColumn read_cells;
    std::set<std::string> written_columns;
    bool has_replacement = false;
    bool is_updated = false;  ///< It got a nonzero value.
  };

  bool is_dropped(const NamedRow& row) const;
  bool is_dropped(const CellKey& column) const;
  std::size_t count_unmerged(const NamedRow& row, const CellKey& column,
                             std::size_t value_count) const;

  const Definition& definition_;
  const LoadOptions& options_;
  std::map<NamedRow, Access> accesses_;
  std::map<NamedRow, CellsByColumn> merged_cells_;
  std::set<NamedRow> retired_;
};

}  // namespace mka::migrate
