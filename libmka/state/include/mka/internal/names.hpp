#pragma once

#include <cstddef>
#include <mka/internal/text.hpp>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// Returns the index of the first of `items` that has `name`, or nothing.
template <class Item>
std::optional<std::size_t> find_index_by_name(const std::vector<Item>& items,
                                              std::string_view name) {
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (items[index].name == name) return index;
  }
  return std::nullopt;
}

/// Returns the names of `items` as "a, b, c", or "none".
template <class Item>
std::string format_name_list(const std::vector<Item>& items) {
  return items.empty() ? "none" : join_strings(items | std::views::transform(&Item::name), ", ");
}

}  // namespace mka
