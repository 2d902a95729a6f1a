#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <type_traits>

namespace mka {

/// Returns an integer that orders `value` as IEEE 754's totalOrder does, including signed zeros and
/// NaNs.
template <std::floating_point Float>
constexpr auto compute_total_order_key(Float value) {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::int32_t, std::int64_t>;
  const auto bits = std::bit_cast<Bits>(value);
  return bits < 0 ? bits ^ (std::numeric_limits<Bits>::max)() : bits;
}

/// Sorts `items` by `key(item)`, and breaks ties by comparing the items, so the result is the same
/// with every standard library. Does not allocate.
template <class Items, class Key>
void sort_by(Items&& items, const Key& key) {
  using Item = std::remove_cvref_t<decltype(*std::begin(items))>;
  static_assert(std::three_way_comparable<Item, std::strong_ordering> && !std::is_pointer_v<Item>,
                "sort ids, rows or integers: their own order breaks the ties");
  const auto get_sort_key = [&](const Item& item) {
    if constexpr (std::floating_point<std::remove_cvref_t<decltype(key(item))>>) {
      return compute_total_order_key(key(item));
    } else {
      return key(item);
    }
  };
  std::sort(std::begin(items), std::end(items), [&](const Item& a, const Item& b) {
    const std::strong_ordering order = get_sort_key(a) <=> get_sort_key(b);
    return std::is_eq(order) ? a < b : std::is_lt(order);
  });
}

}  // namespace mka
