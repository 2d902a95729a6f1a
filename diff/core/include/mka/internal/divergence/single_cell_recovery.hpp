#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/diff/desync.hpp>
#include <mka/simulation.hpp>
#include <vector>

namespace mka::diff {

/// Recovers the recorded value wherever exactly one cell of a column, or one row of a keyed table,
/// differs. The XOR of the parities is the difference. It is applied to each row in turn until the
/// result has the recorded 64-bit hash, which proves the row.
void recover_single_cells(const Simulation& world, const Digest& recorded, Desync& desync);
/// Does so for one `column` of a table that is not keyed. `digest` is that of `world`.
void recover_single_dense_cell(const StateView& world, const Digest& digest, const Digest& recorded,
                               Workers& workers, DifferingColumn& column);

/// Returns `raw` as a value of the recorded run. A text cell is shown as its offset, since the
/// recorded text table is not available.
CellValue make_recorded_value(const StateView& world, ColumnRef column_ref, std::uint64_t raw);
/// Returns the differing cell at `row` of a table that is not keyed. `recorded` is its recorded raw
/// value.
DifferingCell make_dense_cell(const StateView& world, ColumnRef column_ref, std::size_t row,
                              std::uint64_t recorded);

using KeyedRow = std::vector<std::uint64_t>;

/// One row of a keyed table in each run. It is empty in a run that lacks it.
struct RowPair {
  KeyedRow recorded;
  KeyedRow replayed;
  std::size_t row = 0;

  const KeyedRow& get_existing_row() const { return replayed.empty() ? recorded : replayed; }
  /// Returns the recorded row's contribution to the digest of `column`, minus the replayed row's.
  CellsDigest compute_delta(const TableInfo& table, std::size_t column) const;
};

/// Appends the cell of `pair` to `column`, if it differs. An unmatched row counts as a cell of the
/// first column.
void add_keyed_cell(const Simulation& world, const RowPair& pair, DifferingColumn& column);

}  // namespace mka::diff
