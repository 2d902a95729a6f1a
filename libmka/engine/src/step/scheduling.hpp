#pragma once

#include <cstdint>
#include <mka/calendar.hpp>
#include <mka/detail/core/cells.hpp>
#include <mka/detail/rules.hpp>
#include <vector>

namespace mka::core {

/// The days that begin in one step. With several steps a day, most steps have none.
struct StepDays {
  StepDays(const Calendar& calendar, std::uint64_t step);

  Date first;
  Date end;

  /// Returns the days that a system with period `every` covers in this step, or `std::nullopt` if
  /// it isn't due. An amortized monthly system is due on every day.
  std::optional<std::int32_t> get_covered_days(Every every, bool is_amortized) const;

 private:
  Date game_start_;
};

/// Appends to `ranges` the rows of `table` that a monthly system processes on `days`.
void append_amortized_rows(const TableRows& table, StepDays days, std::vector<RowRange>& ranges);

}  // namespace mka::core
