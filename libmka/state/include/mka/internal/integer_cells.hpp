#pragma once

#include <cstdint>
#include <mka/detail/state/cell.hpp>
#include <optional>

namespace mka {

constexpr bool is_integer_or_boolean(Type type) {
  return is_integer(type) || type == Type::boolean;
}

/// Returns the cell of type `to` that has the value of `raw`, a cell of type `from`, or nothing if
/// that value is out of range. Both types are integers or booleans.
constexpr std::optional<std::uint64_t> convert_integer(Type from, Type to, std::uint64_t raw) {
  const std::uint64_t maximum =
      to == Type::boolean ? 1 : get_cell_mask(to) >> (is_signed(to) ? 1 : 0);
  const bool is_negative = is_signed(from) && sign_extend(from, raw) < 0;
  const auto bits = is_negative ? static_cast<std::uint64_t>(sign_extend(from, raw)) : raw;
  if ((is_negative && !is_signed(to)) || (is_negative ? ~bits : bits) > maximum)
    return std::nullopt;
  return bits & get_cell_mask(to);
}

}  // namespace mka
