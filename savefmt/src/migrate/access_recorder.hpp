#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "migrate/old_state.hpp"

namespace mka::migrate {

/// Reports each access of a migration to the row usage, and to the trackers of new and removed
/// rows.
class AccessRecorder {
 public:
  explicit AccessRecorder(OldState& old) : old_(old) {}

  /// Records a search for `row` by name.
  void record_request(const NamedRow& row, bool is_found) {
    (is_found ? old_.usage.requested_rows : old_.usage.missing_rows).insert(row);
    if (!is_found) return;
    old_.usage.accessed_tables.insert(row.table);
    if (!old_.start_tracker.is_declaring()) old_.removed_rows.record_request(row);
    old_.start_tracker.record_request(row);
  }

  void record_enumeration(const std::string& table) {
    old_.usage.enumerated_tables.insert(table);
    old_.usage.accessed_tables.insert(table);
  }

  /// Returns whether a loop over the table of `row` visits it, and records that visit.
  bool record_visit(const NamedRow& row) {
    if (old_.removed_rows.is_retired(row) || old_.start_tracker.is_hidden(row)) return false;
    old_.start_tracker.get_trace().enumerated[row.table].insert(row.name);
    return true;
  }

  void record_effect(std::string_view operation, std::string_view table, std::uint64_t id) {
    old_.start_tracker.get_trace().add_effect({std::string(table), std::string(operation), {id, 0}},
                                              0);
  }

  /// Returns the value for the migration, as `StartTracker::record_read` does.
  std::optional<std::uint64_t> record_read(const CellAddress& cell, const ColumnInfo& column,
                                           std::optional<std::uint64_t> raw) {
    record_access(cell, column);
    old_.removed_rows.record_read(cell, cell.key.column.empty() ? !raw : raw == 0U);
    return old_.start_tracker.record_read(cell, column, raw);
  }

  /// Returns whether to make the write.
  bool record_write(const CellAddress& cell, const ColumnInfo& column, const CellWrite& write) {
    record_access(cell, column);
    if (!old_.start_tracker.is_declaring())
      old_.removed_rows.record_write(cell, write.value.raw == 0);
    return old_.start_tracker.record_write(cell, write);
  }

 private:
  void record_access(const CellAddress& cell, const ColumnInfo& column) {
    for (const NamedRow& row : cell.named_rows) old_.usage.accessed_tables.insert(row.table);
    if (!column.target.empty()) old_.usage.accessed_tables.insert(column.target);
  }

  OldState& old_;
};

}  // namespace mka::migrate
