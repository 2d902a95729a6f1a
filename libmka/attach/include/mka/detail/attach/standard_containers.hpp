#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <mka/detail/attach/container_rebuild.hpp>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

// Creates the tables of arrays, standard containers and the objects that their elements own.

namespace mka::layout {

/// Returns the item of `element`, and reports `element` to `sink` if it is a shared owner of it.
template <class Row, class Element>
void* visit_element(Element& element, [[maybe_unused]] ItemSink& sink) {
  if constexpr (is_shared_owner_of<Row, std::remove_cv_t<Element>>) {
    if (element) sink.add_owner(std::addressof(element), element.get(), element.use_count() == 1);
  }
  return get_row_address<Row>(element);
}

/// Visits the keys of `set` that repeat the one before if `are_repeats`, and otherwise the others.
template <class V>
void visit_multiset(const V& set, bool are_repeats, ItemSink& sink) {
  std::string scratch;
  const typename V::key_type* previous = nullptr;
  for (const auto& key : set) {
    bool is_repeat = previous != nullptr;
    if constexpr (Hashed<V>) {
      is_repeat = is_repeat && set.key_eq()(*previous, key);
    } else {
      is_repeat = is_repeat && !set.key_comp()(*previous, key);
    }
    previous = std::addressof(key);
    if (is_repeat == are_repeats) sink.add_keyed(to_datum(key, scratch), to_void_pointer(previous));
  }
}

template <class Row, class V>
void visit_container(V& container, ItemSink& sink) {
  using Element = typename ElementOf<V>::Type;
  [[maybe_unused]] std::string scratch;
  if constexpr (Map<V>) {
    for (auto&& [key, value] : container)
      sink.add_keyed(to_datum(key, scratch), visit_element<Row>(value, sink));
  } else if constexpr (Set<V> && OneCell<Row> && RepeatsKeys<V>) {
    visit_multiset(container, false, sink);
  } else if constexpr (Set<V> && OneCell<Row>) {
    for (auto& key : container) sink.add_keyed(to_datum(key, scratch), to_void_pointer(&key));
  } else if constexpr (std::ranges::contiguous_range<V> && !is_pointer_to_row<Row, Element>) {
    constexpr std::size_t row_size = sizeof(Row[1]);
    constexpr std::size_t rows_per_element = sizeof(Element[1]) / row_size;
    sink.add(to_void_pointer(std::ranges::data(container)),
             std::ranges::size(container) * rows_per_element, row_size);
  } else if constexpr (std::same_as<Element, bool>) {
    // The elements of a `std::vector<bool>` have no addresses.
    static constexpr std::array<bool, 2> values{false, true};
    for (const bool value : container) sink.add(to_void_pointer(&values[value ? 1 : 0]));
  } else if constexpr (is_array_of<Row, Element>()) {
    for (auto& array : container) visit_container<Row>(array, sink);
  } else {
    visit_in_batches(sink, [&](const auto& add) {
      for (auto& element : container) add(visit_element<Row>(element, sink));
    });
  }
}

/// Appends the dimensions of `Element`, as far as it is an array of `Row`.
template <class Row, class Element>
void append_dimensions([[maybe_unused]] std::vector<Dimension>& dimensions) {
  if constexpr (is_array_of<Row, Element>()) {
    dimensions.push_back({get_array_size<Element>()});
    append_dimensions<Row, std::ranges::range_value_t<Element>>(dimensions);
  }
}

/// Returns the dimensions whose elements become the rows of a `V`, or none if it is a plain
/// sequence.
template <class Row, class V>
std::vector<Dimension> get_dimensions() {
  std::vector<Dimension> dimensions{{get_array_size<V>()}};
  append_dimensions<Row, typename ElementOf<V>::Type>(dimensions);
  if (get_array_size<V>() == 0 && dimensions.size() == 1) dimensions.clear();
  return dimensions;
}

/// Returns whether the type `V` fixes the number of its elements.
template <class V>
constexpr bool is_fixed_size() {
  if constexpr (requires { V::extent; }) return V::extent != std::dynamic_extent;
  return std::is_array_v<V> || requires { std::tuple_size<V>::value; };
}

/// Gives `table`, whose container is a `V`, a rebuild function or the reason why it has none.
template <class V, class Row>
void set_rebuild(Table& table) {
  using Element = typename ElementOf<V>::Type;
  constexpr bool is_keyed = Map<V> || Set<V>;
  constexpr bool has_borrowed_keys = requires { requires BorrowedText<typename V::key_type>; };
  constexpr bool has_const_items =
      !is_keyed && std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<V>>>;
  table.needs_rebuild = !is_fixed_size<V>() || is_pointer_to_row<Row, Element>;
  table.load_restriction = find_creation_restriction<Row, Element>();
  if constexpr (has_const_items ||
                (is_pointer_to_row<Row, Element> && std::same_as<Element, const Row*>)) {
    table.make_read_only();
  } else if constexpr (has_borrowed_keys) {
    table.load_restriction = {"has keys that the game only borrows",
                              "Use std::string for the keys"};
  } else if constexpr (can_create_element<Row, Element> &&
                       (is_keyed || requires(V v) { v.resize(1); })) {
    table.rebuild = [](void* owner, const StoredRows& rows) {
      rebuild_container<Row>(*static_cast<V*>(owner), rows);
    };
  } else if constexpr (is_array_of<Row, Element>() && std::is_class_v<Element> &&
                       std::is_default_constructible_v<Row> && requires(V v) { v.resize(1); }) {
    table.rebuild = [](void* owner, const StoredRows& rows) {
      rebuild_array_sequence<Row>(*static_cast<V*>(owner), rows);
    };
  } else if constexpr (can_create_element<Row, Element> && is_pointer_to_row<Row, Element> &&
                       get_array_size<V>() > 0) {
    table.rebuild = [](void* owner, const StoredRows& rows) {
      if (rows.size() != get_array_size<V>()) {
        throw_usage_error("the game has " + std::to_string(get_array_size<V>()) + " items where " +
                          std::to_string(rows.size()) + " were saved");
      }
      fill_sequence<Row>(*static_cast<V*>(owner), rows, count_unmoved_rows(rows) == rows.size());
    };
  }
}

/// Returns the table of the repeated keys in a multiset `V`, whose other keys are in `distinct`.
template <class V>
Table make_repeats_table(const Table& distinct) {
  Table repeats{.key = distinct.key,
                .is_unordered = distinct.is_unordered,
                .derives_order = true,
                .has_repeated_keys = true};
  repeats.visit = [](void* owner, ItemSink& sink) {
    visit_multiset(*static_cast<V*>(owner), true, sink);
  };
  repeats.rebuild = [](void* owner, const StoredRows& rows) {
    if constexpr (Settable<typename V::key_type>)
      fill_set<typename V::key_type>(*static_cast<V*>(owner), rows);
  };
  return repeats;
}

/// Returns the table of a `std::shared_ptr` that owns a `Row`. It has one row, or none for null.
template <class V, class Row>
Table make_shared_object_table() {
  Table table{.needs_rebuild = true,
              .load_restriction = find_creation_restriction<Row, V>(),
              .shared_type = get_shared_type<Row, V>()};
  table.visit = [](void* owner, ItemSink& sink) {
    if (V& pointer = *static_cast<V*>(owner))
      sink.add_each(std::array{visit_element<Row>(pointer, sink)});
  };
  if constexpr (can_create_element<Row, V>) {
    table.rebuild = [](void* owner, const StoredRows& rows) {
      V& pointer = *static_cast<V*>(owner);
      if (rows.size() > 1)
        throw_usage_error("a std::shared_ptr cannot own " + std::to_string(rows.size()) +
                          " objects");
      // An object that has another owner may be a constant, and must not be overwritten.
      if (rows.size() == 0 || pointer.use_count() > 1) pointer.reset();
      if (rows.size() == 1) fill_element<Row>(pointer, rows, 0);
    };
  }
  return table;
}

/// Returns the table for `V`, a standard container or array of `Row`. Its only column is the key,
/// if it has one. `target` is the table that pointer keys refer to.
template <class V, class Row>
Table make_container_table(const std::string& target) {
  Table table;
  table.visit = [](void* owner, ItemSink& sink) {
    visit_container<Row>(*static_cast<V*>(owner), sink);
  };
  table.dimensions = get_dimensions<Row, V>();
  table.derives_order = Map<V> || Set<V>;
  constexpr bool has_container_key = Map<V> || (Set<V> && OneCell<Row>);
  if constexpr (has_container_key) {
    using Key = typename V::key_type;
    static_assert(
        OneCell<Key>,
        "a key must be a number or a string: use mka::items, with a key that you compute");
    table.key = make_column<Key>(target);
    table.key->name = "key";
    table.key->get = {};
    table.key->member = {};
    // An order that depends on addresses is not state.
    table.is_unordered = Pointer<Key>;
  }
  using Element = typename ElementOf<V>::Type;
  if constexpr (Hashed<V> || (Set<V> && is_pointer_to_row<Row, Element>)) table.is_unordered = true;
  if constexpr (is_shared_owner_of<Row, Element>)
    table.shared_type = get_shared_type<Row, Element>();
  table.has_immutable_items =
      Set<V> || (std::same_as<Element, bool> && !Map<V> && !std::ranges::contiguous_range<V>);
  table.has_repeated_keys = Map<V> && RepeatsKeys<V>;
  if constexpr (Set<V> && OneCell<Row> && RepeatsKeys<V>)
    table.repeats.push_back(make_repeats_table<V>(table));
  set_rebuild<V, Row>(table);
  return table;
}

}  // namespace mka::layout
