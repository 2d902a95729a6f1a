// Matches the rows of a replay with those of a recording that has only hashes of the step.
//
// The recorded cells are recovered by index, so one removed row makes all later ones differ. Each
// differing column is therefore recovered in full, from a guess that allows for one inserted or
// removed row. The columns that then have their recorded hashes form a partial state, and the diff
// of states matches its rows.

#include <algorithm>
#include <map>
#include <mka/diff/state_diff.hpp>
#include <set>
#include <utility>
#include <vector>

#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/recovery.hpp>

namespace mka::diff {
namespace {

/// A view of `base` with other row counts and columns. Cells that neither has are zero.
class OverlaidState final : public StateView {
 public:
  explicit OverlaidState(const StateView& base) : base_(base) {}

  const Identity& identity() const override { return base_.identity(); }
  const Schema& schema() const override { return base_.schema(); }
  std::size_t rows(std::size_t table) const override {
    return row_counts.contains(table) ? row_counts.at(table) : base_.rows(table);
  }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    const auto overlay = columns.find(column);
    if (overlay == columns.end()) return base_.read(column, range, scratch);
    const std::size_t width = get_cell_width(schema()[column].type);
    for (std::size_t row = range.first; row < range.end; ++row) {
      store_cell(scratch, width, row - range.first,
                 row < overlay->second.size() ? overlay->second[row] : 0);
    }
    return scratch;
  }

  std::map<std::size_t, std::size_t> row_counts;
  /// Must have every column of a table that has more rows than in `base`.
  std::map<ColumnRef, std::vector<std::uint64_t>> columns;

 private:
  const StateView& base_;
};

class StateRecovery {
 public:
  StateRecovery(const HashedState& known, const Digest& recorded, const LoggedRun* logged,
                StepDigestPair step_digests)
      : known_(known),
        recorded_(recorded),
        logged_(logged),
        step_digests_(step_digests),
        states_{OverlaidState(known.view), OverlaidState(known.view)} {}

  /// Returns those of `columns` that it could recover, with the cells of matched rows.
  std::vector<DifferingColumn> compare(std::vector<DifferingColumn> columns,
                                       std::size_t known_run) {
    for (const DifferingColumn& column : columns) locate_shift(column);
    for (const DifferingColumn& column : columns) add_column(column);
    std::erase_if(columns, [&](const DifferingColumn& column) {
      return states_[1].columns.contains(column.column_ref) ||
             states_[1].row_counts.contains(column.column_ref.table);
    });
    const std::array<const StateView*, 2> runs{&states_[1 - known_run], &states_[known_run]};
    set_differing_cells(runs, diff_states(*runs[0], *runs[1], {max_logged_cells_per_column}),
                        columns);
    for (DifferingColumn& column : columns) {
      const auto unknown = states_[1].columns.lower_bound({column.column_ref.table, 0});
      if (column.row_order && unknown != states_[1].columns.end() &&
          unknown->first.table == column.column_ref.table) {
        column.row_order->is_only_difference = false;
      }
    }
    return columns;
  }

 private:
  /// Updates the shifting rows of the table of `column`, if that column gives a narrower range.
  void locate_shift(const DifferingColumn& column) {
    const auto shift = shifts_.find(column.column_ref.table);
    const std::size_t best_size = shift == shifts_.end() ? max_rows : shift->second.size();
    if (best_size == 1) return;
    const auto rows = find_shifting_rows(known_, recorded_, column);
    if (rows && rows->size() < best_size) shifts_[column.column_ref.table] = *rows;
  }

  /// Returns the replayed cells of `column`, padded or truncated to the recorded row count.
  std::vector<std::uint64_t> read_resized(ColumnRef column) const {
    auto cells = read_cells(known_.view, column, {0, known_.view.rows(column.table)});
    cells.resize(recorded_.tables[column.table].rows);
    return cells;
  }

  /// Returns the replayed cells of `column`, with its rows and their targets shifted.
  std::vector<std::uint64_t> guess_cells(ColumnRef column) const {
    const auto shift = shifts_.find(column.table);
    auto cells = shift == shifts_.end()
                     ? read_resized(column)
                     : shift_replayed_cells(known_, recorded_, column, shift->second.first);
    const auto target = known_.view.schema().find(known_.view.schema()[column].target);
    if (!target || !shifts_.contains(*target) || known_.view.schema().tables[*target].keys > 0)
      return cells;
    const bool is_insertion = recorded_.tables[*target].rows > known_.view.rows(*target);
    const std::size_t first_shifted = shifts_.at(*target).first + (is_insertion ? 0 : 1);
    for (std::uint64_t& cell : cells) {
      if (cell != 0 && get_linked_id(cell) >= first_shifted)
        cell = is_insertion ? cell + 1 : cell - 1;
    }
    return cells;
  }

  std::optional<std::vector<std::uint64_t>> recover_cells(const DifferingColumn& column) const {
    const ColumnRef column_ref = column.column_ref;
    if (logged_ != nullptr && !std::ranges::binary_search(logged_->missing_columns, column_ref))
      return read_cells(*logged_->state, column_ref, {0, logged_->state->rows(column_ref.table)});
    std::vector<std::uint64_t> unshifted = read_resized(column.column_ref);
    if (auto guess = guess_cells(column.column_ref); guess != unshifted) {
      auto cells =
          recover_entire_column(known_, recorded_, step_digests_, column, std::move(guess));
      if (cells) return cells;
    }
    return recover_entire_column(known_, recorded_, step_digests_, column, std::move(unshifted));
  }

  /// A column that cannot be recovered is zero in both states. If it is a key, or the table cannot
  /// be held in memory, both lack the table's rows.
  void add_column(const DifferingColumn& column) {
    const std::size_t table = column.column_ref.table;
    const TableInfo& info = known_.view.schema().tables[table];
    const std::size_t row_count = recorded_.tables[table].rows;
    const bool is_bounded = row_count <= 2 * known_.view.rows(table) + chunk_rows;
    if (is_bounded && states_[0].row_counts.try_emplace(table, row_count).second) {
      for (std::size_t other = 0;
           row_count > known_.view.rows(table) && other < info.columns.size(); ++other) {
        states_[0].columns[{table, other}] = read_resized({table, other});
      }
    }
    auto cells = is_bounded ? recover_cells(column) : std::nullopt;
    if (!cells) states_[1].columns[column.column_ref] = {};
    if (!is_bounded || (!cells && column.column_ref.column < info.keys))
      states_[0].row_counts[table] = states_[1].row_counts[table] = 0;
    states_[0].columns[column.column_ref] = std::move(cells).value_or(std::vector<std::uint64_t>());
  }

  HashedState known_;
  const Digest& recorded_;
  const LoggedRun* logged_;
  StepDigestPair step_digests_;
  std::array<OverlaidState, 2> states_;     // The recovered run, then the known one.
  std::map<std::size_t, RowRange> shifts_;  // By table. See `find_shifting_rows`.
};

}  // namespace

void align_recovered_rows(const StateView& known, std::size_t known_run, const LoggedRun* logged,
                          std::array<const Digest*, 2> digests, StepDigestPair step_digests,
                          Desync& desync) {
  const Digest& recorded = *digests[1 - known_run];
  if (known_run == 0) std::ranges::reverse(step_digests);
  const Schema& schema = known.schema();
  std::vector<DifferingColumn> columns;
  bool may_have_moved = false;
  for (const DifferingColumn& column : desync.columns) {
    const std::size_t table = column.column_ref.table;
    if (schema.tables[table].kind != TableKind::described || schema[column.column_ref].local)
      continue;
    columns.push_back(column);
    may_have_moved = may_have_moved || column.cell_count != 1 ||
                     recorded.tables[table].rows != known.rows(table);
  }
  if (!may_have_moved) return;
  columns = StateRecovery({known, *digests[known_run]}, recorded, logged, step_digests)
                .compare(std::move(columns), known_run);

  std::set<std::size_t> shifted_tables;
  for (const DifferingColumn& column : columns) {
    const std::size_t table = column.column_ref.table;
    if (column.is_aligned || column.row_order || recorded.tables[table].rows != known.rows(table))
      shifted_tables.insert(table);
  }
  for (DifferingColumn& column : desync.columns) {
    const auto matched =
        std::ranges::find(columns, column.column_ref, &DifferingColumn::column_ref);
    const bool is_shifted = shifted_tables.contains(column.column_ref.table);
    if (matched != columns.end() &&
        (is_shifted || matched->is_displaced || column.cell_count == 0 ||
         matched->cell_count < column.cell_count)) {
      column = std::move(*matched);
      column.estimated_cell_count = 0;
    } else if (is_shifted) {
      // Its cells were recovered by index, and may belong to different rows.
      column.cells.clear();
      column.cell_count = 0;
    }
  }
}

}  // namespace mka::diff
