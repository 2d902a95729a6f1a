#pragma once

#include <charconv>
#include <cstdint>
#include <mka/state/view.hpp>
#include <optional>
#include <string_view>

namespace mka {

/// Parses all of `text` as a decimal integer. Returns nothing if it is malformed or out of range.
template <class Number>
std::optional<Number> parse_decimal(std::string_view text) {
  Number value{};
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error != std::errc{} || end != first + text.size()) return std::nullopt;
  return value;
}

constexpr std::int64_t floor_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr std::size_t ceil_div(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// Returns the first row of `range` for which `is_before` is false, by binary search. `is_before`
/// must partition `range`.
template <class Test>
std::size_t find_partition_row(RowRange range, const Test& is_before) {
  std::size_t first = range.first;
  for (std::size_t count = range.size(); count > 0;) {
    const std::size_t half = count / 2;
    first += is_before(first + half) ? count - half : 0;
    count = half;
  }
  return first;
}

}  // namespace mka
