#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <mka/detail/attach/container_traits.hpp>
#include <mka/detail/attach/containers.hpp>
#include <mka/detail/attach/sequence_order.hpp>
#include <string>
#include <utility>
#include <vector>

// Writes stored rows to arrays and standard containers.

namespace mka::layout {

/// Gives `element` an object if it is an owner, and writes `row` of `rows` to the element's item.
/// `is_source` is true if that item is the row's source.
template <class Row, class Element>
void fill_element(Element& element, const StoredRows& rows, std::size_t row,
                  bool is_source = false) {
  void* const previous_item = get_row_address<Row>(element);
  if constexpr (is_shared_owner_of<Row, Element>) {
    element = std::static_pointer_cast<Row>(
        rows.acquire_object(row, std::const_pointer_cast<Row>(element)));
  } else if constexpr (is_pointer_to_row<Row, Element>) {
    if (!element) element = std::make_unique<Row>();
  }
  void* const item = get_row_address<Row>(element);
  is_source&& item == previous_item ? rows.update(row, item) : rows.fill(row, item);
}

/// Adds `rows` to `map`. Entries that have equal keys get the order of their rows.
template <class Row, class V>
void fill_multimap(V& map, const StoredRows& rows) {
  using Element = typename V::mapped_type;
  const auto get_key = [&](std::size_t row) {
    return SavedItems(rows).key<typename V::key_type>(row);
  };
  if constexpr (Hashed<V>) {
    // Where an equal key is inserted is unspecified, so the entries are filled afterwards. Equal
    // keys are adjacent in `rows`, unless one enum value has replaced another.
    std::vector<std::pair<std::uint64_t, std::size_t>> order;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      map.emplace(get_key(row), Element());
      order.emplace_back(rows.get_key(row).raw, row);
    }
    std::ranges::sort(order);
    for (auto next = order.begin(); next != order.end();) {
      const std::uint64_t raw_key = next->first;
      auto entry = map.equal_range(get_key(next->second)).first;
      for (; next != order.end() && next->first == raw_key; ++next, ++entry) {
        if (entry == map.end()) throw_usage_error("it has a key that does not equal itself");
        fill_element<Row>(entry->second, rows, next->second);
      }
    }
  } else {
    for (std::size_t row = 0; row < rows.size(); ++row)
      fill_element<Row>(map.emplace_hint(map.end(), get_key(row), Element())->second, rows, row);
  }
}

template <class Row, class V>
void fill_set(V& set, const StoredRows& rows) {
  for (std::size_t row = 0; row < rows.size(); ++row) {
    auto element = typename V::value_type();
    if constexpr (OneCell<Row>) from_datum(rows.get_key(row), element);
    fill_element<Row>(element, rows, row);
    set.insert(std::move(element));
  }
}

/// Writes `rows`, from `row` on, to the `Row`s in `container`, whose elements may be arrays.
/// Each row's source is at that row if `has_sources`. Returns the index of the next row.
template <class Row, class V>
std::size_t fill_sequence(V& container, const StoredRows& rows, bool has_sources = false,
                          std::size_t row = 0) {
  for (auto& element : container) {
    if constexpr (is_array_of<Row, typename ElementOf<V>::Type>()) {
      row = fill_sequence<Row>(element, rows, has_sources, row);
    } else {
      fill_element<Row>(element, rows, row, has_sources && rows.has_source(row));
      ++row;
    }
  }
  return row;
}

/// Makes `sequence`, whose elements are arrays of `Row`, hold `rows`.
template <class Row, class V>
void rebuild_array_sequence(V& sequence, const StoredRows& rows) {
  constexpr std::size_t row_size = sizeof(Row[1]);
  constexpr std::size_t length = sizeof(typename V::value_type[1]) / row_size;
  if (rows.size() % length != 0) {
    throw_usage_error("the game has arrays of " + std::to_string(length) + " items, and " +
                      std::to_string(rows.size()) + " items were saved");
  }
  const bool has_sources =
      rows.find_current_count() == sequence.size() * length &&
      count_unmoved_rows(rows) == (std::min)(rows.size(), sequence.size() * length);
  if (!has_sources) sequence.clear();
  sequence.resize(rows.size() / length);
  fill_sequence<Row>(sequence, rows, has_sources);
}

template <class Row, class V>
void rebuild_map(V& map, const StoredRows& rows) {
  using Key = typename V::key_type;
  const auto get_key = [&](std::size_t row) { return SavedItems(rows).key<Key>(row); };
  std::vector<bool> has_source(rows.size());
  std::vector<const void*> sources;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto source = rows.has_source(row) ? map.find(get_key(row)) : map.end();
    has_source[row] = source != map.end();
    if (has_source[row]) sources.push_back(std::addressof(source->second));
  }
  std::ranges::sort(sources);
  // Erasing may move the other values, so all are examined first.
  std::vector<Key> removed_keys;
  if (sources.empty()) map.clear();
  for (auto&& [key, value] : map) {
    if (!std::ranges::binary_search(sources, static_cast<const void*>(std::addressof(value))))
      removed_keys.push_back(key);
  }
  for (const Key& key : removed_keys) map.erase(key);
  for (std::size_t row = 0; row < rows.size(); ++row)
    fill_element<Row>(map[get_key(row)], rows, row, has_source[row]);
}

template <class Row, class V>
void rebuild_container(V& container, const StoredRows& rows) {
  if constexpr (Map<V> && RepeatsKeys<V>) {
    container.clear();
    fill_multimap<Row>(container, rows);
  } else if constexpr (Map<V>) {
    rebuild_map<Row>(container, rows);
  } else if constexpr (Set<V>) {
    container.clear();
    fill_set<Row>(container, rows);
  } else if constexpr (std::same_as<typename ElementOf<V>::Type, bool>) {
    container.clear();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      bool value = false;
      rows.fill(row, &value);
      container.insert(container.end(), value);
    }
  } else {
    fill_sequence<Row>(container, rows, arrange_sources(container, rows));
  }
}

}  // namespace mka::layout
