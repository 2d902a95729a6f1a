#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/internal/state/change_log.hpp>
#include <mka/state/view.hpp>
#include <span>
#include <vector>

namespace mka::attached {

/// The rows of one table at one time.
struct TableRows {
  /// Each owner's first row, and then the row count. A table that is not a list has one owner.
  /// Owners beyond it have no rows.
  std::span<const std::uint32_t> first_rows;
  /// What identifies each row among those of its owner. If empty, its position does.
  std::span<const std::uint64_t> identities = {};

  RowRange get_range(std::size_t owner) const {
    if (owner + 1 >= first_rows.size()) return {first_rows.back(), first_rows.back()};
    return {first_rows[owner], first_rows[owner + 1]};
  }
};

/// Returns the rows of `after` that are also in `before`, given the `owner_runs` of their owners.
/// No row is used twice, even if identities repeat. It takes linear time, and hashes only the rows
/// that are out of order.
std::vector<RowRun> align_rows(const TableRows& before, const TableRows& after,
                               std::span<const RowRun> owner_runs);

/// Returns the runs of a table whose `row_count` rows have not moved.
std::vector<RowRun> make_unmoved_runs(std::size_t row_count);
/// Returns whether `runs` retain all `source_count` rows, in their order, and there are no others.
bool are_rows_unmoved(std::span<const RowRun> runs, std::size_t source_count,
                      std::size_t row_count);

/// Calls `visit` with each range of rows below `row_count` that no run contains.
template <class Visit>
void for_each_new_range(std::span<const RowRun> runs, std::size_t row_count, const Visit& visit) {
  std::size_t row = 0;
  for (const RowRun& run : runs) {
    if (row < run.row) visit(RowRange{row, run.row});
    row = std::size_t{run.row} + run.count;
  }
  if (row < row_count) visit(RowRange{row, row_count});
}

}  // namespace mka::attached
