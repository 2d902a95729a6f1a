#include <algorithm>
#include <map>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/logged_cells.hpp>
#include <mka/internal/text.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <set>
#include <utility>

namespace mka::diff {
namespace {

using LoggedRunPair = std::array<LoggedRun, 2>;
constexpr std::size_t max_noted_columns = 6;

bool has_cells_in_both(const LoggedRunPair& runs, ColumnRef column) {
  return std::ranges::none_of(runs, [&](const LoggedRun& run) {
    return std::ranges::binary_search(run.missing_columns, column);
  });
}

bool has_keys_in_both(const LoggedRunPair& runs, std::size_t table) {
  const std::size_t key_count = count_identifying_columns(runs[0].state->schema().tables[table]);
  for (std::size_t key = 0; key < key_count; ++key) {
    if (!has_cells_in_both(runs, {table, key})) return false;
  }
  return true;
}

bool is_comparable(const LoggedRunPair& runs, const DifferingColumn& column) {
  return has_cells_in_both(runs, column.column_ref) &&
         has_keys_in_both(runs, column.column_ref.table);
}

bool has_table_in_both(const LoggedRunPair& runs, std::size_t table) {
  return std::ranges::none_of(runs, [&](const LoggedRun& run) {
    return std::ranges::binary_search(run.missing_columns, table, {}, &ColumnRef::table);
  });
}

/// One run's state, with zeros in the columns that either run lacks. A table whose rows cannot be
/// matched is empty.
class SharedColumnsView final : public StateView {
 public:
  SharedColumnsView(const LoggedRunPair& runs, std::size_t run)
      : runs_(runs), state_(*runs[run].state) {
    for (const ColumnRef column : list_column_refs(schema())) {
      if (has_cells_in_both(runs, column) && has_keys_in_both(runs, column.table))
        shared_tables_.insert(column.table);
    }
  }

  const Identity& identity() const override { return state_.identity(); }
  const Schema& schema() const override { return state_.schema(); }
  std::size_t rows(std::size_t table) const override {
    return shared_tables_.contains(table) ? state_.rows(table) : 0;
  }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    if (has_cells_in_both(runs_, column)) return state_.read(column, range, scratch);
    std::fill_n(scratch, range.size() * get_cell_width(schema()[column].type), std::byte{0});
    return scratch;
  }

 private:
  const LoggedRunPair& runs_;
  const StateView& state_;
  std::set<std::size_t> shared_tables_;
};

/// Sets the cells of the columns of `desync` that both states have.
void compare_shared_columns(const LoggedRunPair& runs, Desync& desync) {
  std::vector<DifferingColumn> shared;
  for (const DifferingColumn& column : desync.columns) {
    if (!is_comparable(runs, column)) continue;
    // The cells that were recovered from diagnostics are superseded.
    shared.push_back({column.column_ref, column.table, column.column, column.type,
                      column.chunk_count, column.chunks});
    shared.back().stable_name = column.stable_name;
  }
  if (shared.empty()) return;
  const SharedColumnsView first(runs, 0);
  const SharedColumnsView second(runs, 1);
  const StateDiff found = diff_states(first, second, {max_logged_cells_per_column});
  set_differing_cells({&first, &second}, found, shared);
  for (DifferingColumn& column : shared) {
    if (column.row_order && !has_table_in_both(runs, column.column_ref.table))
      column.row_order->is_only_difference = false;
  }
  add_row_order_notes(first.schema(), found, desync);
  auto next = shared.begin();
  for (DifferingColumn& column : desync.columns) {
    if (is_comparable(runs, column)) column = std::move(*next++);
  }
}

/// The old and new values of the cells that a step changed, by their row after the step.
using NetChanges = std::map<std::size_t, CellChange>;

/// Returns std::nullopt unless the log of `run` has the true values of `column`.
std::optional<NetChanges> compute_net_changes(const LoggedRun& run, ColumnRef column) {
  if (run.changes == nullptr || std::ranges::binary_search(run.changes->missing_columns, column))
    return std::nullopt;
  const bool has_values = !std::ranges::binary_search(run.missing_columns, column) ||
                          std::ranges::binary_search(run.changes->absolute_columns, column);
  NetChanges changes;
  for (const ChangeLog::Capture& capture : run.changes->captures) {
    if (const ChangeLog::Splice* splice = find_splice(capture, column.table)) {
      NetChanges moved;
      for (const RowRun& row_run : splice->runs) {
        for (auto entry = changes.lower_bound(row_run.source_row);
             entry != changes.end() && entry->first < row_run.source_row + row_run.count; ++entry)
          moved.emplace(entry->first - row_run.source_row + row_run.row, entry->second);
      }
      changes = std::move(moved);
    }
    const ChangeLog::Batch* const batch = find_batch(capture, column);
    if (batch == nullptr) continue;
    if (!has_values) return std::nullopt;
    for (const CellChange& cell : batch->cells)
      changes.try_emplace(cell.row, cell).first->second.after = cell.after;
  }
  return changes;
}

std::vector<ChangeLog::Splice> list_splices(const StepChanges& changes, std::size_t table) {
  std::vector<ChangeLog::Splice> splices;
  for (const ChangeLog::Capture& capture : changes.captures) {
    if (const ChangeLog::Splice* splice = find_splice(capture, table)) splices.push_back(*splice);
  }
  return splices;
}

/// Finds the differing cells of `column` from the logs alone. That is possible if the runs moved
/// its rows alike: a cell that only one run changed has its old value in the other.
void compare_net_changes(const LoggedRunPair& runs, DifferingColumn& column) {
  const ColumnRef column_ref = column.column_ref;
  const std::array changes{compute_net_changes(runs[0], column_ref),
                           compute_net_changes(runs[1], column_ref)};
  if (!changes[0] || !changes[1] ||
      list_splices(*runs[0].changes, column_ref.table) !=
          list_splices(*runs[1].changes, column_ref.table))
    return;
  std::map<std::size_t, std::array<std::uint64_t, 2>> values;
  for (const std::size_t run : {0U, 1U}) {
    for (const auto& [row, cell] : *changes[run])
      values.try_emplace(row, std::array{cell.before, cell.before}).first->second[run] = cell.after;
  }
  std::erase_if(values, [](const auto& entry) { return entry.second[0] == entry.second[1]; });
  if (values.empty()) return;
  const StateView& state = *runs[0].state;
  const std::array formatters{CellFormatter(state), CellFormatter(*runs[1].state)};
  const bool has_keys = state.schema().tables[column_ref.table].get_key_column_count() > 0 &&
                        has_keys_in_both(runs, column_ref.table);
  const auto label = state.schema().tables[column_ref.table].find_label_column();
  column.cell_count = values.size();
  column.cells.clear();
  for (const auto& [row, raws] : values) {
    if (column.cells.size() == max_logged_cells_per_column) break;
    DifferingCell& cell = column.cells.emplace_back(DifferingCell{.row = row});
    for (const std::size_t run : {0U, 1U})
      cell.values[run] = {raws[run], formatters[run].format(column_ref, raws[run])};
    if (label && has_cells_in_both(runs, {column_ref.table, *label}))
      cell.label = format_row_label(state, formatters[0], column_ref.table, row);
    if (has_keys)
      cell.key = format_row_identity(state, column_ref.table,
                                     read_row_identity(state, column_ref.table, row));
  }
}

}  // namespace

std::vector<RoutineLabel> resolve_recorded_writer(const Recording& recording,
                                                  const RecordedStep& step,
                                                  const WriterNames& names,
                                                  const StepDigest::Writer& writer) {
  std::vector<RoutineLabel> routines;
  for (const std::string& name : names.find_names(writer.id)) {
    const std::size_t space = name.find(' ');
    const auto role = parse_role(name.substr(0, space));
    if (!role) return {};
    routines.push_back({*role, name.substr(space + 1)});
  }
  if (writer.kind != WriterKind::merged) return routines;
  // The file has a step's commands, but does not name the parts that were merged.
  if (routines.empty() || routines[0].role != Role::command) return {};
  std::set<std::size_t> kinds;
  for (const Command& command : step.commands) kinds.insert(command.kind);
  routines.clear();
  for (const std::size_t kind : kinds)
    routines.push_back({Role::command, recording.get_schema().commands[kind].name});
  return routines;
}

StepHistory make_recorded_history(const Recording& recording, const RecordedStep& step,
                                  const WriterNames& names) {
  StepHistory history{.changes = step.digest.changes};
  for (const StepDigest::Writer& writer : step.digest.writers) {
    if (!is_external_write(writer.kind))
      history.invocations.push_back(resolve_recorded_writer(recording, step, names, writer));
  }
  return history;
}

std::vector<ColumnRef> mask_unknown_hashes(const LoggedState& state, const Digest& other,
                                           Digest& recorded) {
  std::vector<ColumnRef> unknown = state.list_missing_columns();
  std::erase_if(unknown, [&](ColumnRef column) { return state.has_hash(column); });
  for (const ColumnRef column : unknown)
    recorded.tables[column.table].columns[column.column] = other[column];
  return unknown;
}

void set_logged_cells(const LoggedRunPair& runs, Desync& desync) {
  compare_shared_columns(runs, desync);
  for (DifferingColumn& column : desync.columns) {
    if (!is_comparable(runs, column)) compare_net_changes(runs, column);
  }
}

void note_unlogged_columns(const LoggedRunPair& runs, Desync& desync) {
  std::vector<std::string> incomplete_names;
  for (const DifferingColumn& column : desync.columns) {
    if (!is_comparable(runs, column) && column.cell_count == 0 && !column.is_displaced)
      incomplete_names.push_back(column.get_name());
  }
  if (incomplete_names.empty()) return;
  desync.notes.push_back(
      {NoteKind::missing_changes, {format_list(incomplete_names, max_noted_columns), desync.step}});
}

}  // namespace mka::diff
