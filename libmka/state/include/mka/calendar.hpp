#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mka {

inline constexpr int days_per_year = 365;

/// A day in a calendar of twelve months with no leap day.
struct Date {
  std::int32_t days = 0;  ///< Since 0000-01-01.

  /// Returns the date for `year`, `month` and `day`. `month` and `day` count from 1.
  static Date of(int year, int month, int day);
  /// Parses `text` such as "1444-11-11". Returns nothing if it is not a valid date.
  static std::optional<Date> parse(std::string_view text);

  int year() const;
  int month() const;
  int day() const;
  int days_in_month() const;
  std::string text() const;

  friend constexpr auto operator<=>(Date, Date) = default;
  friend constexpr Date operator+(Date date, std::int32_t count) { return {date.days + count}; }
  friend constexpr Date operator-(Date date, std::int32_t count) { return {date.days - count}; }
  friend constexpr std::int32_t operator-(Date a, Date b) { return a.days - b.days; }
};

enum class StepUnit : std::uint8_t {
  day,
  week,
  month,
  tick,  ///< For a game that has no calendar.
};

/// Month steps follow the calendar: the first one runs to the end of the starting month.
struct StepLength {
  StepUnit unit = StepUnit::day;
  std::uint16_t steps_per_day = 1;  ///< Above 1 only with `StepUnit::day`.

  friend bool operator==(StepLength, StepLength) = default;
};

/// Maps step numbers to dates and back.
struct Calendar {
  Date start;
  StepLength step_length;

  /// Returns the calendar of a game that has step numbers and no dates.
  static Calendar make_tick_calendar() { return {.start = {}, .step_length = {StepUnit::tick}}; }
  bool has_dates() const { return step_length.unit != StepUnit::tick; }
  /// Returns the date at `step`, such as "1445-11-11", or nothing without dates.
  std::optional<std::string> format_date(std::uint64_t step) const;
  /// Returns "step 365 (1445-11-11)", or "step 365" without dates.
  std::string format_step(std::uint64_t step) const;

  /// Returns false if the step length is invalid, or `start` is outside the years -99999 to 99999.
  bool is_valid() const;
  /// Returns the maximum step number: 2^32 - 1, or the step after a million years if that is lower.
  std::uint64_t get_max_step() const;
  /// Returns the date of the state after `step` steps.
  Date compute_date(std::uint64_t step) const;
  /// Returns the first step whose date is `date` or later.
  std::uint64_t compute_step(Date date) const;

  friend bool operator==(const Calendar&, const Calendar&) = default;
};

}  // namespace mka
