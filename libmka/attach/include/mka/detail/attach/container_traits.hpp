#pragma once

#include <concepts>
#include <memory>
#include <mka/detail/attach/values.hpp>
#include <optional>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

// Classifies arrays, standard containers and their elements.

namespace mka::layout {

template <class V>
concept Map = std::ranges::range<V> && requires { typename V::mapped_type; };
template <class V>
concept Set = std::ranges::range<V> && !Map<V> && requires { typename V::key_type; };
template <class V>
concept Hashed = requires { typename V::hasher; };
/// A multimap or a multiset.
template <class V>
concept RepeatsKeys = (Map<V> || Set<V>) && requires(V container, typename V::value_type entry) {
  { container.insert(std::move(entry)) } -> std::same_as<typename V::iterator>;
};
template <class V>
concept Adapter = requires { typename V::container_type; } && !std::ranges::range<V>;

/// Returns the container inside a `std::queue`, `stack` or `priority_queue`.
template <Adapter V>
auto& get_underlying_container(V& adapter) {
  struct ContainerAccess : V {
    static auto get_container_member() { return &ContainerAccess::c; }
  };
  return adapter.*ContainerAccess::get_container_member();
}

template <class V>
struct ElementOf {
  using Type = std::ranges::range_value_t<V>;
};
template <Map V>
struct ElementOf<V> {
  using Type = typename V::mapped_type;
};

/// The row type for `Element`: the pointee of a pointer, or the innermost type of a built-in array.
template <class Element>
struct RowOf {
  using Type = std::remove_cv_t<std::remove_all_extents_t<Element>>;
};
template <class Element>
  requires(is_specialization_of<Element, std::unique_ptr> ||
           is_specialization_of<Element, std::shared_ptr> || std::is_pointer_v<Element>)
struct RowOf<Element> {
  using Type = std::remove_cv_t<typename std::pointer_traits<Element>::element_type>;
};

/// Returns the length of an array type, and 0 for any other type.
template <class V>
constexpr std::size_t get_array_size() {
  if constexpr (std::ranges::range<V> && requires { std::tuple_size<V>::value; })
    return std::tuple_size_v<V>;
  return std::extent_v<V>;
}

/// Returns whether `Element` is an array of `Row`, of any rank.
template <class Row, class Element>
constexpr bool is_array_of() {
  if constexpr (get_array_size<Element>() > 0) {
    using Inner = std::ranges::range_value_t<Element>;
    return std::same_as<Row, Inner> || is_array_of<Row, Inner>();
  } else {
    return false;
  }
}

template <class Row, class Element>
inline constexpr bool is_pointer_to_row =
    !std::same_as<Row, std::remove_cv_t<Element>> && !is_array_of<Row, Element>();

template <class Row, class Element>
void* get_row_address(Element& element) {
  if constexpr (is_pointer_to_row<Row, Element>) {
    return element ? to_void_pointer(std::to_address(element)) : nullptr;
  } else {
    return to_void_pointer(std::addressof(element));
  }
}

/// Returns why a load cannot create the `Object` that a `Holder` holds or points at, if it cannot.
template <class Object, class Holder>
constexpr std::optional<LoadRestriction> find_creation_restriction() {
  constexpr std::string_view hint =
      "Describe its objects as a table of mka::items, with a rebuild function that creates them";
  constexpr bool is_indirect = !std::same_as<Object, std::remove_cv_t<Holder>> &&
                               (is_specialization_of<Holder, std::unique_ptr> || Pointer<Holder>);
  if constexpr (is_indirect && std::is_pointer_v<Holder>) {
    return LoadRestriction{"does not own the objects that it points at",
                           "Describe it with 'pointer', or with mka::items and a rebuild function"};
  }
  if constexpr (is_indirect && is_specialization_of<Holder, std::unique_ptr>) {
    if (!std::same_as<Holder, std::unique_ptr<typename Holder::element_type>>)
      return LoadRestriction{"has a deleter that must not get a pointer from 'new'", hint};
  }
  if (is_indirect && std::is_polymorphic_v<Object> && !std::is_final_v<Object>)
    return LoadRestriction{"owns polymorphic objects, whose types a save does not hold", hint};
  if (!std::is_default_constructible_v<Object>)
    return LoadRestriction{"holds a type that has no default constructor", hint};
  return std::nullopt;
}

/// Whether a load can create an element without calling game code.
template <class Row, class Element>
inline constexpr bool can_create_element =
    !is_array_of<Row, Element>() && !find_creation_restriction<Row, Element>();

template <class Row, class Element>
inline constexpr bool is_shared_owner_of =
    is_pointer_to_row<Row, Element> && is_specialization_of<Element, std::shared_ptr>;

template <class Row, class Owner>
const SharedType* get_shared_type() {
  static constexpr SharedType type = [] {
    SharedType shared_type{&typeid(Row), sizeof(Row)};
    if constexpr (can_create_element<Row, Owner>)
      shared_type.create = []() -> std::shared_ptr<void> { return std::make_shared<Row>(); };
    shared_type.copy_owner = [](const void* owner) -> std::shared_ptr<void> {
      return std::const_pointer_cast<Row>(*static_cast<const Owner*>(owner));
    };
    return shared_type;
  }();
  return &type;
}

}  // namespace mka::layout
