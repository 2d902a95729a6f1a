// Attribution by cell. As for a column, a cell's writer is the invocation before which the cell was
// equal in both runs, and after which it was never equal again.

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <mka/internal/divergence/logged_cells.hpp>
#include <optional>
#include <ranges>
#include <utility>

namespace mka::diff {
namespace {

/// A write at `position` of the step in `run`.
struct WriteSite {
  std::size_t run = 0;
  std::size_t position = 0;
};

/// The writes of one step to one cell.
struct LoggedWrites {
  struct Write {
    std::size_t position = 0;
    std::optional<CellChange> change = {};  ///< std::nullopt for the insertion of the row.
  };
  std::vector<Write> writes = {};  ///< In order.
  /// The row's index before the step, or std::nullopt if the step inserted it.
  std::optional<std::size_t> initial_row = {};
};

/// Returns the writes in `changes` to the cell of `column` that is in `row` after the step.
LoggedWrites find_logged_writes(const StepChanges& changes, ColumnRef column, std::size_t row) {
  LoggedWrites history{.initial_row = row};
  for (const ChangeLog::Capture& capture : std::views::reverse(changes.captures)) {
    if (const ChangeLog::Batch* batch = find_batch(capture, column)) {
      const auto cell = std::ranges::lower_bound(batch->cells, row, std::less(), &CellChange::row);
      if (cell != batch->cells.end() && cell->row == row)
        history.writes.push_back({capture.position, *cell});
    }
    const ChangeLog::Splice* const splice = find_splice(capture, column.table);
    if (splice == nullptr) continue;
    const auto run = std::ranges::partition_point(splice->runs, [&](const RowRun& candidate) {
      return candidate.row + candidate.count <= row;
    });
    if (run == splice->runs.end() || run->row > row) {
      history.writes.push_back({capture.position});
      history.initial_row.reset();
      break;
    }
    history.initial_row = row = row - run->row + run->source_row;
  }
  std::ranges::reverse(history.writes);
  return history;
}

/// Follows rows through the splices of one step, in logarithmic time for each splice.
class RowTracker {
 public:
  explicit RowTracker(const StepChanges& changes) {
    for (const ChangeLog::Capture& capture : changes.captures) {
      for (const ChangeLog::Splice& splice : capture.splices) {
        std::vector<SortedSplice>& splices = splices_by_table_[splice.table];
        splices.push_back({capture.position, splice.runs});
        std::ranges::sort(splices.back().runs, {}, &RowRun::source_row);
      }
    }
  }

  /// Returns the position that removed `row`, an index into `table` before the step.
  std::optional<std::size_t> find_removal_position(std::size_t table, std::size_t row) const {
    const auto splices = splices_by_table_.find(table);
    if (splices == splices_by_table_.end()) return std::nullopt;
    for (const auto& [position, runs] : splices->second) {
      const auto next = std::ranges::upper_bound(runs, row, std::less(), &RowRun::source_row);
      if (next == runs.begin()) return position;
      const RowRun& run = *std::prev(next);
      if (row - run.source_row >= run.count) return position;
      row = row - run.source_row + run.row;
    }
    return std::nullopt;
  }

 private:
  struct SortedSplice {
    std::size_t position = 0;
    std::vector<RowRun> runs;  ///< In the order of `source_row`.
  };

  std::map<std::size_t, std::vector<SortedSplice>> splices_by_table_;
};

class CellAttributor {
 public:
  explicit CellAttributor(const std::array<LoggedRun, 2>& runs)
      : runs_(runs), trackers_{RowTracker(*runs[0].changes), RowTracker(*runs[1].changes)} {
    const auto& invocations = runs[0].history.invocations;
    have_same_invocations_ = invocations == runs[1].history.invocations;
  }

  std::optional<CellWriter> find_writer(const DifferingColumn& column,
                                        const DifferingCell& cell) const {
    const auto sites = cell.values[0] && cell.values[1] ? find_value_sites(column.column_ref, cell)
                                                        : find_row_sites(column, cell);
    std::optional<CellWriter> writer;
    for (const WriteSite site : sites) {
      const auto site_writer = find_site_writer(site);
      if (!site_writer || (writer && writer != site_writer)) return std::nullopt;
      writer = site_writer;
    }
    return writer;
  }

 private:
  std::optional<CellWriter> find_site_writer(WriteSite site) const {
    const StepHistory& history = runs_[site.run].history;
    if (history.changes.coverage == ChangeCoverage::none) return std::nullopt;
    if (site.position == 0) return CellWriter{CellWriter::Kind::before_step};
    if (site.position > history.invocations.size()) return CellWriter{CellWriter::Kind::after_step};
    const std::vector<RoutineLabel>& routines = history.invocations[site.position - 1];
    if (routines.size() != 1) return std::nullopt;
    const bool may_be_external =
        site.position == 1 && std::ranges::any_of(runs_, [](const LoggedRun& run) {
          return run.history.changes.coverage == ChangeCoverage::invocations;
        });
    return CellWriter{
        may_be_external ? CellWriter::Kind::routine_or_before_step : CellWriter::Kind::routine,
        routines[0].role, routines[0].name};
  }

  /// Returns the writes that may have made `cell` differ.
  std::vector<WriteSite> find_value_sites(ColumnRef column, const DifferingCell& cell) const {
    using Value = std::optional<std::uint64_t>;  // std::nullopt while the row does not exist.
    std::array<Value, 2> values;
    std::map<std::size_t, std::array<Value, 2>> writes;  // By position.
    for (const std::size_t run : {0U, 1U}) {
      const LoggedWrites history =
          find_logged_writes(*runs_[run].changes, column, cell.get_row(run));
      if (history.initial_row)
        values[run] =
            history.writes.empty() ? cell.values[run]->raw : history.writes[0].change->before;
      for (const auto& [position, change] : history.writes)
        writes[position][run] = change ? change->after : 0;
    }
    // Rows without ids may have been matched although they were different rows before the step.
    if (values[0] != values[1]) return {};
    std::vector<WriteSite> sites;
    for (const auto& [position, written] : writes) {
      const bool was_equal = values[0] == values[1];
      // Positions in different sequences of invocations cannot be compared.
      if (have_same_invocations_ && was_equal) sites.clear();
      for (const std::size_t run : {0U, 1U}) {
        if (!written[run]) continue;
        values[run] = written[run];
        if (was_equal || !have_same_invocations_) sites.push_back({run, position});
      }
    }
    return sites;
  }

  /// Returns the splices that may have left the row of `cell` in only one run.
  std::vector<WriteSite> find_row_sites(const DifferingColumn& column,
                                        const DifferingCell& cell) const {
    const std::size_t table = column.column_ref.table;
    const std::size_t run = cell.values[0] ? 0 : 1;
    const LoggedWrites history =
        find_logged_writes(*runs_[run].changes, column.column_ref, cell.row);
    const bool has_ids = !column.is_aligned && runs_[0].state->schema().tables[table].keys > 0;
    if (has_ids && history.initial_row) {
      const auto position = trackers_[1 - run].find_removal_position(table, *history.initial_row);
      if (!position) return {};
      return {{1 - run, *position}};
    }
    std::vector<WriteSite> sites;
    if (has_ids) sites.push_back({run, history.writes[0].position});
    // The other run may have inserted the row too, and removed it again.
    for (const std::size_t other : {0U, 1U}) {
      bool has_spliced = !has_ids;
      for (const ChangeLog::Capture& capture : runs_[other].changes->captures) {
        if (find_splice(capture, table) == nullptr || (has_ids && other == run)) continue;
        if (std::exchange(has_spliced, true)) sites.push_back({other, capture.position});
      }
    }
    return sites;
  }

  const std::array<LoggedRun, 2>& runs_;
  std::array<RowTracker, 2> trackers_;
  bool have_same_invocations_ = false;
};

}  // namespace

const ChangeLog::Splice* find_splice(const ChangeLog::Capture& capture, std::size_t table) {
  const auto splice =
      std::ranges::lower_bound(capture.splices, table, {}, &ChangeLog::Splice::table);
  return splice != capture.splices.end() && splice->table == table ? &*splice : nullptr;
}

const ChangeLog::Batch* find_batch(const ChangeLog::Capture& capture, ColumnRef column) {
  const auto batch =
      std::ranges::lower_bound(capture.batches, column, {}, &ChangeLog::Batch::column);
  return batch != capture.batches.end() && batch->column == column ? &*batch : nullptr;
}

void set_cell_writers(const std::array<LoggedRun, 2>& runs, Desync& desync) {
  if (runs[0].changes == nullptr || runs[1].changes == nullptr) return;
  const CellAttributor attributor(runs);
  for (DifferingColumn& column : desync.columns) {
    const auto omits_column = [&](const LoggedRun& run) {
      return std::ranges::binary_search(run.changes->missing_columns, column.column_ref);
    };
    if (std::ranges::any_of(runs, omits_column)) continue;
    for (DifferingCell& cell : column.cells) cell.writer = attributor.find_writer(column, cell);
  }
  if (desync.columns.empty() || !desync.divergence_source || !desync.divergence_source->routine)
    return;
  // The headline's cell is one that the divergence source wrote, if any of those still differs.
  std::ranges::stable_partition(desync.columns[0].cells, [&](const DifferingCell& cell) {
    return cell.writer && cell.writer->name == desync.divergence_source->routine->name;
  });
}

}  // namespace mka::diff
