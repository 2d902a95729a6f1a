#include "object_numbers.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "row_alignment.hpp"

namespace mka::attached {

std::span<const RowRun> trim_displaced_runs(std::span<const RowRun> runs) {
  if (runs.empty()) return runs;
  const auto longest =
      static_cast<std::size_t>(std::ranges::max_element(runs, {}, &RowRun::count) - runs.begin());
  std::size_t first = longest;
  std::size_t last = longest;
  std::size_t ordered_count = runs[longest].count;
  std::size_t total_count = 0;
  for (std::size_t index = longest; index-- > 0;) {
    if (runs[index].source_row < runs[first].source_row) ordered_count += runs[first = index].count;
  }
  for (std::size_t index = 0; index < runs.size(); ++index) {
    total_count += runs[index].count;
    if (index > last && runs[index].source_row > runs[last].source_row)
      ordered_count += runs[last = index].count;
  }
  return 2 * ordered_count >= total_count ? runs.subspan(first, last + 1 - first) : runs;
}

ObjectNumbers update_object_numbers(const ObjectNumbers& previous, std::span<const RowRun> runs,
                                    std::size_t row_count) {
  static std::atomic<std::uint64_t> next_number = 0;
  const std::span<const RowRun> retained = previous ? runs : std::span<const RowRun>();
  std::vector<std::uint64_t> numbers(row_count);
  for (const RowRun& run : retained)
    std::copy_n(&(*previous)[run.source_row], run.count, &numbers[run.row]);
  for_each_new_range(retained, row_count, [&](RowRange range) {
    std::iota(&numbers[range.first], &numbers[range.first] + range.size(),
              next_number.fetch_add(range.size()));
  });
  return std::make_shared<const std::vector<std::uint64_t>>(std::move(numbers));
}

}  // namespace mka::attached
