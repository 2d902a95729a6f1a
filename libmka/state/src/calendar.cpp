#include <algorithm>
#include <array>
#include <cstdlib>
#include <format>
#include <limits>
#include <mka/calendar.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/numbers.hpp>

namespace mka {
namespace {

constexpr std::array<int, 13> month_starts{0,   31,  59,  90,  120, 151, 181,
                                           212, 243, 273, 304, 334, 365};
constexpr int max_start_year = 99'999;
constexpr int max_years = 1'000'000;

int get_day_of_year(Date date) {
  return static_cast<int>(date.days - std::int64_t{date.year()} * days_per_year);
}

std::int64_t count_months_since_epoch(Date date) {
  return std::int64_t{date.year()} * 12 + date.month() - 1;
}

}  // namespace

Date Date::of(int year, int month, int day) {
  return {year * days_per_year + month_starts.at(month - 1) + day - 1};
}

std::optional<Date> Date::parse(std::string_view text) {
  const auto first_dash = text.find('-', 1);
  const auto last_dash = text.rfind('-');
  if (first_dash == std::string_view::npos || first_dash == last_dash) return std::nullopt;
  const auto year = parse_decimal<int>(text.substr(0, first_dash));
  const auto month = parse_decimal<int>(text.substr(first_dash + 1, last_dash - first_dash - 1));
  const auto day = parse_decimal<int>(text.substr(last_dash + 1));
  if (!year || !month || !day || *month < 1 || *month > 12 || *day < 1) return std::nullopt;
  const Date first = of(0, *month, 1);
  const std::int64_t days = std::int64_t{*year} * days_per_year + first.days + *day - 1;
  if (*day > first.days_in_month() || days != static_cast<std::int32_t>(days)) return std::nullopt;
  return Date{static_cast<std::int32_t>(days)};
}

int Date::year() const { return static_cast<int>(floor_div(days, days_per_year)); }

int Date::month() const {
  return static_cast<int>(std::ranges::upper_bound(month_starts, get_day_of_year(*this)) -
                          month_starts.begin());
}

int Date::day() const { return get_day_of_year(*this) - month_starts[month() - 1] + 1; }

int Date::days_in_month() const { return month_starts[month()] - month_starts[month() - 1]; }

std::string Date::text() const {
  return std::format("{}{:04}-{:02}-{:02}", days < 0 ? "-" : "", std::abs(year()), month(), day());
}

std::optional<std::string> Calendar::format_date(std::uint64_t step) const {
  return has_dates() ? std::optional(compute_date(step).text()) : std::nullopt;
}

std::string Calendar::format_step(std::uint64_t step) const {
  const auto date = format_date(step);
  return std::format("step {}{}", step, date ? " (" + *date + ")" : "");
}

bool Calendar::is_valid() const {
  const auto [unit, steps_per_day] = step_length;
  return is_enumerator(unit) && steps_per_day >= 1 &&
         (steps_per_day == 1 || unit == StepUnit::day) && std::abs(start.year()) <= max_start_year;
}

std::uint64_t Calendar::get_max_step() const {
  if (!has_dates()) return std::numeric_limits<std::uint32_t>::max();
  return std::min<std::uint64_t>(std::numeric_limits<std::uint32_t>::max(),
                                 compute_step(start + max_years * days_per_year));
}

Date Calendar::compute_date(std::uint64_t step) const {
  // Wrapping arithmetic, so that a corrupt step number causes no undefined behaviour.
  const auto add_days = [](Date date, std::uint64_t days) {
    return Date{static_cast<std::int32_t>(static_cast<std::uint64_t>(date.days) + days)};
  };
  if (step_length.unit == StepUnit::day) return add_days(start, step / step_length.steps_per_day);
  if (step_length.unit == StepUnit::week) return add_days(start, step * 7);
  if (step == 0 || !has_dates()) return start;
  const std::uint64_t months = start.month() - 1 + step;
  return add_days(start - get_day_of_year(start),
                  months / 12 * days_per_year + month_starts[months % 12]);
}

std::uint64_t Calendar::compute_step(Date date) const {
  if (date <= start) return 0;
  const auto days = static_cast<std::uint64_t>(std::int64_t{date.days} - start.days);
  if (step_length.unit == StepUnit::day) return days * step_length.steps_per_day;
  if (step_length.unit == StepUnit::week) return (days + 6) / 7;
  return count_months_since_epoch(date) - count_months_since_epoch(start) +
         (date.day() > 1 ? 1 : 0);
}

}  // namespace mka
