#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/internal/state/change_log.hpp>

// Limits on the memory that change logs can demand of a reader, besides `max_logged_cells`. The
// recorder omits columns to stay within them. See docs/replay-format.md.

namespace mka {

/// The maximum total of captures, splices and batches in one step's log.
inline constexpr std::size_t max_logged_entries = std::size_t{1} << 18;
/// The maximum size of the cells of all new rows in one step's log.
inline constexpr std::uint64_t max_new_row_bytes = std::uint64_t{1} << 28;
/// The maximum size of the described tables' cells after a step whose log has new rows.
inline constexpr std::uint64_t max_grown_state_bytes = std::uint64_t{1} << 30;

inline std::uint64_t count_new_rows(const ChangeLog::Splice& splice) {
  std::uint64_t row_count = splice.row_count;
  for (const RowRun& run : splice.runs) row_count -= run.count;
  return row_count;
}

inline std::uint64_t count_row_bytes(const TableInfo& table) {
  std::uint64_t byte_count = 0;
  for (const ColumnInfo& column : table.columns) byte_count += get_cell_width(column.type);
  return byte_count;
}

}  // namespace mka
