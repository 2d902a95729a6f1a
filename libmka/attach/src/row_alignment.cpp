#include "row_alignment.hpp"

#include <algorithm>

#include "row_index.hpp"

namespace mka::attached {
namespace {

// The number of removed rows that the ordered pass can skip at once.
constexpr std::size_t max_skipped_rows = 8;

void append_row_run(std::vector<RowRun>& runs, std::size_t row, std::size_t source_row,
                    std::size_t count) {
  if (count == 0) return;
  if (!runs.empty() && runs.back().row + runs.back().count == row &&
      runs.back().source_row + runs.back().count == source_row) {
    runs.back().count += static_cast<std::uint32_t>(count);
    return;
  }
  runs.push_back({static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(source_row),
                  static_cast<std::uint32_t>(count)});
}

/// Aligns the rows of one owner at a time by their identities.
class IdentityAligner {
 public:
  IdentityAligner(std::span<const std::uint64_t> before, std::span<const std::uint64_t> after)
      : before_(before), after_(after) {}

  void append_runs(RowRange sources, RowRange rows, std::vector<RowRun>& runs) {
    match_in_order(sources, rows);
    if (!unmatched_rows_.empty() && !unmatched_sources_.empty()) match_remaining_rows();
    for (const RowRun& run : matches_) append_row_run(runs, run.row, run.source_row, run.count);
  }

 private:
  void match_in_order(RowRange sources, RowRange rows) {
    matches_.clear();
    unmatched_rows_.clear();
    unmatched_sources_.clear();
    std::size_t source = sources.first;
    for (std::size_t row = rows.first; row < rows.end;) {
      const std::size_t search_end = std::min(sources.end, source + max_skipped_rows + 1);
      std::size_t found = source;
      while (found < search_end && before_[found] != after_[row]) ++found;
      if (found == search_end) {
        unmatched_rows_.push_back(row++);
        continue;
      }
      while (source < found) unmatched_sources_.push_back(source++);
      const std::size_t max_count = std::min(rows.end - row, sources.end - source);
      std::size_t count = 1;
      while (count < max_count && before_[source + count] == after_[row + count]) ++count;
      append_row_run(matches_, row, source, count);
      row += count;
      source += count;
    }
    while (source < sources.end) unmatched_sources_.push_back(source++);
  }

  void match_remaining_rows() {
    constexpr std::size_t used_source = SIZE_MAX;
    index_.reset(unmatched_sources_.size());
    for (std::size_t index = 0; index < unmatched_sources_.size(); ++index)
      index_.insert(before_[unmatched_sources_[index]], index);
    std::vector<RowRun> moved;
    for (const std::size_t row : unmatched_rows_) {
      const auto index = index_.find(after_[row]);
      if (!index || unmatched_sources_[*index] == used_source) continue;
      append_row_run(moved, row, unmatched_sources_[*index], 1);
      unmatched_sources_[*index] = used_source;
    }
    const auto middle = matches_.insert(matches_.end(), moved.begin(), moved.end());
    std::ranges::inplace_merge(matches_, middle, {}, &RowRun::row);
  }

  std::span<const std::uint64_t> before_;
  std::span<const std::uint64_t> after_;
  std::vector<RowRun> matches_;
  std::vector<std::size_t> unmatched_rows_;
  std::vector<std::size_t> unmatched_sources_;
  RowIndex index_;
};

}  // namespace

std::vector<RowRun> align_rows(const TableRows& before, const TableRows& after,
                               std::span<const RowRun> owner_runs) {
  std::vector<RowRun> runs;
  IdentityAligner aligner(before.identities, after.identities);
  const bool has_identities = !before.identities.empty() && !after.identities.empty();
  for (const RowRun& owners : owner_runs) {
    for (std::size_t index = 0; index < owners.count; ++index) {
      const RowRange sources = before.get_range(owners.source_row + index);
      const RowRange rows = after.get_range(owners.row + index);
      if (has_identities) {
        aligner.append_runs(sources, rows, runs);
      } else {
        append_row_run(runs, rows.first, sources.first, std::min(rows.size(), sources.size()));
      }
    }
  }
  return runs;
}

std::vector<RowRun> make_unmoved_runs(std::size_t row_count) {
  std::vector<RowRun> runs;
  append_row_run(runs, 0, 0, row_count);
  return runs;
}

bool are_rows_unmoved(std::span<const RowRun> runs, std::size_t source_count,
                      std::size_t row_count) {
  return source_count == row_count && (runs.empty() ? 0 : runs.front().count) == row_count;
}

}  // namespace mka::attached
