#pragma once

#include <mka/detail/attach/standard_containers.hpp>
#include <mka/detail/attach/type_names.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

// Derives the columns and tables of a C++ type. Games use <mka/detail/attach/describe.hpp> instead.

namespace mka {

template <class T>
class Describe;

namespace layout {

/// Longer arrays become lists.
inline constexpr std::size_t max_array_columns = 16;

/// The nesting depth and pointer target at one point of a description.
struct Context {
  int depth = 0;
  std::string target = {};  ///< The table that pointers refer to.

  Context make_nested_context() const {
    if (depth < max_depth) return {depth + 1, target};
    throw_usage_error("a description nests more than " + std::to_string(max_depth) +
                          " levels deep, as that of a recursive struct does",
                      "Describe such nodes as one table, with pointers between them");
  }
};

template <class V>
concept Described = requires(Describe<V>& fields) { describe(fields); };

/// Whether `make_item_layout` can derive the layout of `V`.
template <class V>
concept HasLayout =
    Described<V> || OneCell<V> || is_specialization_of<V, std::optional> ||
    is_specialization_of<V, std::unique_ptr> || is_specialization_of<V, std::variant> ||
    is_specialization_of<V, std::pair> || Adapter<V> || std::ranges::range<V>;

/// Returns the type within `V`, which may be an array of arrays, as a `std::type_identity`.
template <class V>
constexpr auto get_innermost_type() {
  if constexpr (get_array_size<V>() > 0 && !Described<V>) {
    return get_innermost_type<std::ranges::range_value_t<V>>();
  } else {
    return std::type_identity<V>();
  }
}

/// Returns the row type of a table of the container `V`, as a `std::type_identity`. An inner
/// `std::array` is one row if its elements have a layout, and is flattened if their fields have to
/// be listed.
template <class V>
constexpr auto get_table_row_type() {
  using Element = typename ElementOf<V>::Type;
  using Innermost = typename decltype(get_innermost_type<Element>())::type;
  if constexpr (is_array_of<Innermost, Element>() && !HasLayout<Innermost> &&
                !std::is_empty_v<Innermost> && !Map<V> && !Set<V>) {
    return std::type_identity<Innermost>();
  } else {
    return std::type_identity<typename RowOf<Element>::Type>();
  }
}

/// A `std::shared_ptr` whose object can be described. With `pointer`, it is a link instead.
template <class V>
concept SharedOwner = is_specialization_of<V, std::shared_ptr> && requires {
  sizeof(typename V::element_type);
} && HasLayout<std::remove_cv_t<typename V::element_type>>;

template <class V>
Item make_item_layout(const Context& context);

/// Adds to `item`, as `name`, the member of a `V` to which `locate` returns a pointer.
template <class V, class Locate>
void add_nested_item(Item& item, const std::string& name, const Context& context,
                     bool has_fixed_offset, Locate locate, bool is_arm = false) {
  using Inner = std::remove_cv_t<std::remove_pointer_t<std::invoke_result_t<Locate, V&>>>;
  item.add_nested_member(
      name, make_item_layout<Inner>(context.make_nested_context()),
      {[locate](void* outer) { return to_void_pointer(locate(*static_cast<V*>(outer))); },
       has_fixed_offset, true, is_arm});
}

/// Adds the column `has` and the value of `V`, a `std::optional` or `std::unique_ptr`.
template <class V>
void add_optional(Item& item, const Context& context) {
  using Inner = std::remove_cvref_t<decltype(*std::declval<V&>())>;
  Column& presence = item.columns.emplace_back(Column{"has", Type::boolean});
  presence.is_presence = true;
  presence.load_restriction = find_creation_restriction<Inner, V>();
  presence.get = [](void* value, std::string& /*scratch*/) {
    return Datum{*static_cast<V*>(value) ? 1U : 0U};
  };
  presence.set = [](void* address, const Datum& datum) {
    V& value = *static_cast<V*>(address);
    if (datum.raw == 0) return value.reset();
    if (value) return;
    if constexpr (constexpr auto restriction = find_creation_restriction<Inner, V>();
                  restriction.has_value()) {
      throw_usage_error("it " + std::string(restriction->cause), std::string(restriction->hint));
    } else if constexpr (is_specialization_of<V, std::optional>) {
      value.emplace();
    } else {
      value.reset(new Inner());
    }
  };
  add_nested_item<V>(item, {}, context, false,
                     [](V& value) { return value ? std::addressof(*value) : nullptr; });
}

template <class V, std::size_t... index>
void add_variant(Item& item, const Context& context, std::index_sequence<index...> /*all*/) {
  const EnumNames names =
      name_alternatives(std::array{spell_type<std::variant_alternative_t<index, V>>()...});
  Column& kind = item.columns.emplace_back(Column{"kind", Type::u8});
  kind.names = names;
  kind.get = [](void* value, std::string& /*scratch*/) {
    return Datum{static_cast<V*>(value)->index() & 0xFF};
  };
  kind.set = [](void* address, const Datum& datum) {
    V& value = *static_cast<V*>(address);
    require_in_range("variant index", datum.raw, sizeof...(index));
    ((datum.raw == index && value.index() != index ? void(value.template emplace<index>())
                                                   : void()),
     ...);
  };
  (add_nested_item<V>(item, "[" + std::to_string(index) + "]", context, false,
                      [](V& value) { return std::get_if<index>(&value); }),
   ...);
  if (item.columns.size() + item.tables.size() > 1) name_indices(item, {}, 0, names);
}

/// Returns the list of the objects that a `V`, a `std::shared_ptr` or a container of them, owns.
template <class V, class Owner>
Item make_owner_item(const Context& context) {
  using Row = typename RowOf<Owner>::Type;
  Item item;
  if constexpr (std::same_as<V, Owner>) {
    item.tables.push_back(make_shared_object_table<V, Row>());
  } else {
    item.tables.push_back(make_container_table<V, Row>({}));
  }
  item.tables.back().item = make_item_layout<Row>(context.make_nested_context());
  return item;
}

/// Returns the layout of `V`. An unsupported type fails to compile.
template <class V>
Item make_item_layout(const Context& context) {
  Item item;
  if constexpr (Described<V>) {
    Describe<V> fields(item, context.depth);
    describe(fields);
  } else if constexpr (OneCell<V>) {
    if constexpr (SharedOwner<V>) {
      if (context.target.empty()) return make_owner_item<V, V>(context);
    }
    item.columns.push_back(make_column<V>(context.target));
  } else if constexpr (is_specialization_of<V, std::optional> ||
                       is_specialization_of<V, std::unique_ptr>) {
    add_optional<V>(item, context);
  } else if constexpr (is_specialization_of<V, std::variant>) {
    add_variant<V>(item, context, std::make_index_sequence<std::variant_size_v<V>>());
  } else if constexpr (is_specialization_of<V, std::pair>) {
    add_nested_item<V>(item, "first", context, true, [](V& pair) { return &pair.first; });
    add_nested_item<V>(item, "second", context, true, [](V& pair) { return &pair.second; });
  } else if constexpr (Adapter<V>) {
    add_nested_item<V>(item, {}, context, true,
                       [](V& adapter) { return &get_underlying_container(adapter); });
  } else if constexpr (get_array_size<V>() > 0 && get_array_size<V>() <= max_array_columns) {
    for (std::size_t index = 0; index < get_array_size<V>(); ++index) {
      add_nested_item<V>(item, "[" + std::to_string(index) + "]", context, true,
                         [index](V& array) { return &array[index]; });
    }
  } else if constexpr (std::ranges::range<V>) {
    using Element = typename ElementOf<V>::Type;
    // A container whose keys are pointers has a target, so its values are links too.
    if constexpr (SharedOwner<Element> && !Set<V>) {
      if (context.target.empty()) return make_owner_item<V, Element>(context);
    }
    using Row = std::conditional_t<OneCell<Element> && !std::is_array_v<Element>, Element,
                                   typename RowOf<Element>::Type>;
    Table& table = item.tables.emplace_back(make_container_table<V, Row>(context.target));
    if constexpr (!(Set<V> && OneCell<Row>))
      table.item = make_item_layout<Row>(context.make_nested_context());
  } else {
    static_assert(
        std::is_empty_v<V>,
        "this type needs a description: declare void describe(mka::Describe<ItsName>&) beside it");
  }
  return item;
}

/// Returns the layout of a pointer that is stored as an index into `count` constants. `find_index`
/// returns that index, or at least `count` for an unknown pointer. `get_constant` is its inverse.
template <class P, class Find, class GetConstant>
Item make_constant_item(std::size_t count, const Find& find_index,
                        const GetConstant& get_constant) {
  Column column{.type = Type::link, .member = make_item_member(sizeof(P[1]))};
  column.get = [=](void* item, std::string& /*scratch*/) {
    const P pointer = *static_cast<P*>(item);
    if (pointer == nullptr) return Datum{};
    const std::size_t index = find_index(pointer);
    if (index >= count)
      throw_usage_error("the pointer refers to none of its " + std::to_string(count) +
                        " constants");
    return Datum{make_link(index)};
  };
  column.set = [=](void* item, const Datum& value) {
    if (value.raw != 0) require_in_range("constant index", get_linked_id(value.raw), count);
    *static_cast<P*>(item) =
        value.raw == 0 ? nullptr : get_constant(static_cast<std::size_t>(get_linked_id(value.raw)));
  };
  return {{std::move(column)}};
}

/// Returns the column of a number or string with the accessors `get` and `set`. Writing it does not
/// call `get`, which may be invalid until the value is set.
template <class T, class V, class Get, class Set>
Column make_accessor_column(const std::string& name, const Get& get, const Set& set) {
  Column column{name, get_cell_type<V>()};
  column.names = enum_names<V>();
  column.write_limit = WriteLimit::setter;
  column.get = [get](void* item, std::string& scratch) {
    const V& value = invoke_accessor(get, *static_cast<T*>(item));
    if constexpr (Text<V>) return Datum{.contents = scratch.assign(value)};
    return to_datum(value, scratch);
  };
  if constexpr (Number<V>) {
    column.get_cells = [get](std::span<void* const> items, std::uint64_t* raw_values) {
      std::string scratch;
      for (void* item : items)
        *raw_values++ = to_datum<V>(invoke_accessor(get, *static_cast<T*>(item)), scratch).raw;
    };
  }
  if constexpr (!std::is_null_pointer_v<Set>) {
    column.set = [set](void* item, const Datum& datum) {
      V value{};
      from_datum(datum, value);
      std::invoke(set, *static_cast<T*>(item), std::move(value));
    };
  }
  return column;
}

/// If `inner` is a number at a fixed offset in the struct that `get` returns, gives `column` a
/// `get_cells` function, which needs no call for each nesting level.
template <class T, class V, class Get>
void install_direct_getter(Column& column, const Column& inner, const Get& get) {
  const Member& member = inner.member;
  if (!member.is_raw_value || !member.has_fixed_offset || inner.type == Type::boolean) return;
  const auto sample = std::make_unique<V>();
  const std::ptrdiff_t offset = static_cast<std::byte*>(member.get_address(sample.get())) -
                                reinterpret_cast<std::byte*>(sample.get());
  dispatch_on_width(member.size, [&]<class Cell>(Cell /*sample*/) {
    if constexpr (sizeof(Cell) <= sizeof(V)) {
      column.get_cells = [get, offset](std::span<void* const> items, std::uint64_t* raw_values) {
        for (void* item : items) {
          const V& value = invoke_accessor(get, *static_cast<T*>(item));
          const auto* bytes = reinterpret_cast<const std::byte*>(std::addressof(value));
          *raw_values++ = load_cell(bytes + offset, sizeof(Cell), 0);
        }
      };
    }
  });
}

}  // namespace layout

}  // namespace mka
