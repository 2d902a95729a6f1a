#include "step/scheduling.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace mka::core {
namespace {

// Each row has a fixed position in the month, in [0, 2^32), whatever the month's length. A step
// that spans two months covers two intervals, the end of one month and the start of the next, which
// never overlap.
struct MonthInterval {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

std::array<MonthInterval, 2> get_month_intervals(StepDays days) {
  std::array<MonthInterval, 2> intervals{};
  for (MonthInterval& interval : intervals) {
    const int length = days.first.days_in_month();
    const int first = days.first.day() - 1;
    const int end = std::min(length, first + (days.end - days.first));
    interval = {(std::uint64_t{1} << 32) * first / length, (std::uint64_t{1} << 32) * end / length};
    days.first = days.first + (end - first);
  }
  return intervals;
}

/// Returns the size of the slot block at `first_slot`. Blocks grow with the slot number, so a small
/// table is distributed evenly and a large one dirties few leaves. A slot's block never depends on
/// the table's size.
std::size_t get_block_size(std::size_t first_slot) {
  return std::clamp<std::size_t>(std::bit_floor(first_slot) / 128, 1, leaf_rows);
}

}  // namespace

StepDays::StepDays(const Calendar& calendar, std::uint64_t step)
    : first(calendar.compute_date(step + calendar.step_length.steps_per_day - 1)),
      end(calendar.compute_date(step + calendar.step_length.steps_per_day)),
      game_start_(calendar.start) {}

std::optional<std::int32_t> StepDays::get_covered_days(Every every, bool is_amortized) const {
  const std::int32_t days = end - first;
  if (every == Every::step) return days;
  if (days == 0) return std::nullopt;
  const Date last = end - 1;
  switch (every) {
    case Every::week:
      if ((last - game_start_) % 7 < days) return std::max(days, 7);
      return std::nullopt;
    case Every::month:
      if (is_amortized || last.day() <= days) return last.days_in_month();
      return std::nullopt;
    case Every::year:
      if (last.year() != (first - 1).year()) return days_per_year;
      return std::nullopt;
    default:
      return days;
  }
}

void append_amortized_rows(const TableRows& table, StepDays days, std::vector<RowRange>& ranges) {
  const auto intervals = get_month_intervals(days);
  if (table.ids == nullptr) {
    const auto to_row_index = [&](std::uint64_t position) {
      return static_cast<std::size_t>(position * table.row_count >> 32);
    };
    for (const MonthInterval interval : intervals)
      ranges.push_back({to_row_index(interval.first), to_row_index(interval.end)});
    return;
  }
  constexpr std::uint32_t golden_ratio = 0x9e3779b9;  // Its multiples are evenly distributed.
  const std::size_t slot_count = table.row_by_slot.size();
  std::uint32_t position = 0;
  for (std::size_t first = 0, size = 1; first < slot_count;
       first += size, position += golden_ratio) {
    // The block size changes only at powers of two, and recomputing it for every block is slow.
    if ((first & (first - 1)) == 0) size = get_block_size(first);
    if (std::ranges::none_of(intervals, [&](MonthInterval interval) {
          return position >= interval.first && position < interval.end;
        }))
      continue;
    for (const std::size_t row :
         table.row_by_slot.subspan(first, std::min(size, slot_count - first))) {
      if (row >= table.row_count) continue;
      if (ranges.empty() || ranges.back().end != row) ranges.push_back({row, row});
      ++ranges.back().end;
    }
  }
}

}  // namespace mka::core
