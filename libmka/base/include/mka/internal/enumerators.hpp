#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <mka/detail/spelled_values.hpp>
#include <utility>

// Checks of MKA's own enums against the enumerators that the compiler names, so that no code
// depends on which enumerator is the last.

namespace mka {

/// Has bit `n` set if `Enum` has an enumerator with the number `n`. All numbers must be below 64.
template <class Enum>
inline constexpr std::uint64_t enumerator_mask = []<std::size_t... numbers>(
                                                     std::index_sequence<numbers...>) {
  std::uint64_t mask = 0;
  detail::visit_enumerator_names(
      detail::spelled_values<static_cast<Enum>(numbers)...>(),
      [&](std::size_t number, const char*, const char*) { mask |= std::uint64_t{1} << number; });
  return mask;
}(std::make_index_sequence<64>());

template <class Enum>
inline constexpr auto enumerator_count =
    static_cast<std::size_t>(std::popcount(enumerator_mask<Enum>));

/// Returns whether `value`, which may have been read from a file or a peer, is an enumerator.
template <class Enum>
constexpr bool is_enumerator(Enum value) {
  static_assert(enumerator_mask<Enum> >> 63 == 0, "the enum may have numbers beyond the mask");
  const auto number = static_cast<std::uint64_t>(value);
  return number < 64 && (enumerator_mask<Enum> >> number & 1) != 0;
}

/// Returns whether the table `traits` has one row for each enumerator of the type of its member
/// `value`, at the index that is that enumerator's number.
template <class Table>
constexpr bool covers_enum(const Table& traits) {
  for (std::size_t index = 0; index < traits.size(); ++index) {
    if (static_cast<std::size_t>(traits[index].value) != index) return false;
  }
  return traits.size() == enumerator_count<decltype(Table::value_type::value)>;
}

}  // namespace mka
