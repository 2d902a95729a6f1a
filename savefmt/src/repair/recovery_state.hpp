#pragma once

#include <algorithm>
#include <cstddef>
#include <mka/save/salvage.hpp>
#include <string_view>
#include <vector>

namespace mka::repair {

/// A state under recovery, with masks of its missing cells and removed rows. Row indices are stable
/// until `finish`, so that notes can refer to them.
class RecoveryState {
 public:
  explicit RecoveryState(Snapshot start);

  const Schema& get_schema() const { return state.schema(); }
  const TableInfo& get_table(std::size_t index) const { return get_schema().tables[index]; }

  /// Returns whether the cell's saved value is unknown. `mark_missing` sets such a cell to zero.
  bool is_missing(ColumnRef column, std::size_t row) const {
    const std::vector<bool>& rows = missing_[column.table][column.column];
    return row < rows.size() && rows[row];
  }
  bool has_missing(ColumnRef column) const {
    return !missing_[column.table][column.column].empty();
  }
  void mark_missing(ColumnRef column, RowRange rows);
  /// Sets a missing cell to `raw`, which is proven to be its saved value.
  void restore_cell(ColumnRef column, std::size_t row, std::uint64_t raw, std::string_view reason);

  bool is_removed(std::size_t table, std::size_t row) const {
    return row < removed_[table].size() && removed_[table][row];
  }
  bool has_removed_rows() const {
    return !std::ranges::all_of(removed_, [](const auto& rows) { return rows.empty(); });
  }
  void remove_row(std::size_t table, std::size_t row, std::string_view reason);
  /// Sets a cell to `raw`, and adds a note if that changes it.
  void repair_cell(ColumnRef column, std::size_t row, std::uint64_t raw, std::string_view reason);

  void add_cell_note(RecoveryAction action, ColumnRef column, RowRange rows,
                     std::string_view reason = {});
  void add_row_note(RecoveryAction action, std::size_t table, RowRange rows,
                    std::string_view reason = {});

  /// Deletes the removed rows, sorts the ordered tables, and returns the result.
  SalvageResult finish() &&;

  Snapshot state;

 private:
  void add_note(RecoveryAction action, const std::string& table, std::string_view column,
                RowRange rows, std::string_view reason);

  std::vector<std::vector<std::vector<bool>>> missing_;
  std::vector<std::vector<bool>> removed_;
  std::vector<SalvageNote> notes_;
};

/// Removes the rows that lost their keys. Fills missing cells and replaces those rows from `older`,
/// unless it is null.
void fill_gaps(RecoveryState& recovery, const StateView* older);

/// Repairs each constraint violation that would fail state validation. The clock must be valid.
void repair_constraints(RecoveryState& recovery);

}  // namespace mka::repair
