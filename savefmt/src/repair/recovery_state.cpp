#include "repair/recovery_state.hpp"

#include <algorithm>
#include <utility>

#include "repair/order.hpp"

namespace mka::repair {

RecoveryState::RecoveryState(Snapshot start)
    : state(std::move(start)), removed_(get_schema().tables.size()) {
  for (const TableInfo& info : get_schema().tables) missing_.emplace_back(info.columns.size());
}

void RecoveryState::mark_missing(ColumnRef column, RowRange rows) {
  std::vector<bool>& is_missing_row = missing_[column.table][column.column];
  is_missing_row.resize(state.rows(column.table));
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    is_missing_row[row] = true;
    state.set(column, row, 0);
  }
}

void RecoveryState::restore_cell(ColumnRef column, std::size_t row, std::uint64_t raw,
                                 std::string_view reason) {
  missing_[column.table][column.column][row] = false;
  state.set(column, row, raw);
  add_cell_note(RecoveryAction::restored, column, {row, row + 1}, reason);
}

void RecoveryState::remove_row(std::size_t table, std::size_t row, std::string_view reason) {
  if (is_removed(table, row)) return;
  removed_[table].resize(state.rows(table));
  removed_[table][row] = true;
  add_row_note(RecoveryAction::removed, table, {row, row + 1}, reason);
}

void RecoveryState::repair_cell(ColumnRef column, std::size_t row, std::uint64_t raw,
                                std::string_view reason) {
  if (state.get(column, row) == raw) return;
  state.set(column, row, raw);
  add_cell_note(RecoveryAction::repaired, column, {row, row + 1}, reason);
}

void RecoveryState::add_cell_note(RecoveryAction action, ColumnRef column, RowRange rows,
                                  std::string_view reason) {
  add_note(action, get_table(column.table).name, get_schema()[column].name, rows, reason);
}

void RecoveryState::add_row_note(RecoveryAction action, std::size_t index, RowRange rows,
                                 std::string_view reason) {
  add_note(action, get_table(index).name, {}, rows, reason);
}

void RecoveryState::add_note(RecoveryAction action, const std::string& name,
                             std::string_view column, RowRange rows, std::string_view reason) {
  if (rows.size() == 0) return;
  if (!notes_.empty()) {
    SalvageNote& last = notes_.back();
    if (last.cells.rows.end == rows.first && last.action == action && last.reason == reason &&
        last.cells.column == column && last.cells.table == name) {
      last.cells.rows.end = rows.end;
      return;
    }
  }
  notes_.push_back({action, {name, std::string(column), rows}, std::string(reason)});
}

SalvageResult RecoveryState::finish() && {
  for (std::size_t index = 0; index < removed_.size(); ++index) {
    restore_order(state, index, removed_[index]);
  }
  state.edit_identity().salvaged = true;
  return {std::move(state), std::move(notes_)};
}

}  // namespace mka::repair
