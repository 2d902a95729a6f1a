#pragma once

#include <mka/detail/attach/type_layouts.hpp>
#include <mka/detail/state/bit_names.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace mka {

enum class Order : std::uint8_t {
  matters,
  any,  ///< The container's order is not state, so rows are sorted by their key.
};

template <class Access>
struct TableKey {
  std::string name;
  Access access;
  Order order = Order::matters;
};

/// Marks `access` as zero-terminated text. See `text_key`.
template <class Access>
struct TextAccess {
  Access access;
};

/// Returns the key column `name` for `Describe::table`. `access` is the member or getter that
/// identifies an item: an integer, an enum or a string.
template <class Access>
TableKey<Access> key(std::string name, Access access, Order order = Order::matters) {
  return {std::move(name), std::move(access), order};
}

/// Like `key`, for a `char` array whose text ends at the first zero.
template <class Access>
TableKey<TextAccess<Access>> text_key(std::string name, Access access,
                                      Order order = Order::matters) {
  return {std::move(name), {std::move(access)}, order};
}

/// Returns the key column `name` for `items` whose `visit` function passes each key to `add`.
template <class V>
TableKey<std::type_identity<V>> given_key(std::string name, Order order = Order::matters) {
  return {std::move(name), {}, order};
}

// Accessors are taken by value so that a function decays to a pointer.
// NOLINTBEGIN(performance-unnecessary-value-param)

/// Lists the state of a `T`. One description serves both reading and writing. Each `access` is a
/// member pointer, a function of the `T`, or the address of a global. An invalid description throws
/// `ErrorKind::usage`, at the latest when the game is defined.
template <class T>
class Describe {
 public:
  explicit Describe(layout::Item& item, int depth = 0) : item_(&item), context_{depth} {}

  /// Adds the member `name`: a number, enum, string, array, optional, variant, standard container,
  /// or a struct that has a `describe` function. If `set` is given, as for a bit-field, `access`
  /// reads the member and `set(item, value)` writes it.
  template <class Access, class Set = std::nullptr_t>
  Describe& field(const std::string& name, Access access, Set set = nullptr) {
    return add_member(name, access, set,
                      layout::make_item_layout<Value<Access>>(context_.make_nested_context()));
  }
  /// An alias of `field`, for the values of the top-level state.
  template <class... Access>
  Describe& value(const std::string& name, Access... access) {
    return field(name, access...);
  }

  /// Adds a `char` array, or an array of them, whose text ends at the first zero. The bytes after
  /// that zero are not state, whereas `field` stores them all.
  template <class Access>
  Describe& text(const std::string& name, Access access) {
    return add_member(name, access, nullptr, layout::make_text_item<Value<Access>>());
  }

  /// Adds a pointer to an item of the table `target`, or an array or container of such pointers.
  template <class Access, class Set = std::nullptr_t>
  Describe& pointer(const std::string& name, Access access, const std::string& target,
                    Set set = nullptr) {
    return add_member(name, access, set,
                      layout::make_item_layout<Value<Access>>({context_.depth + 1, target}));
  }

  /// Adds a pointer into `constants`, which must not change and must outlive the description. Old
  /// saves are matched by `get_name`, a member or function of an entry that returns its name or id.
  /// Without it, the entries of a const table are named by their `name` member, if those are
  /// distinct.
  template <class Access, std::ranges::contiguous_range Constants, class GetName = std::nullptr_t>
  Describe& constant(const std::string& name, Access access, Constants& constants,
                     GetName get_name = nullptr) {
    using P = Value<Access>;
    auto* const first = std::ranges::data(constants);
    const auto find_index = [first](P pointer) {
      const auto bytes =
          reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(first);
      return bytes % sizeof *first == 0 ? static_cast<std::size_t>(bytes / sizeof *first)
                                        : SIZE_MAX;
    };
    layout::Item item =
        layout::make_constant_item<P>(std::ranges::size(constants), find_index,
                                      [first](std::size_t index) { return first + index; });
    layout::identify_constants(item.columns.front(), name, constants, get_name);
    return add_member(name, access, nullptr, std::move(item));
  }

  /// Adds a pointer, such as a function pointer, that is null or one of `choices`. The choices are
  /// unnamed unless `name_values` names them.
  template <class Access>
  Describe& one_of(const std::string& name, Access access,
                   std::vector<std::remove_cvref_t<layout::AccessResult<Access, T>>> choices) {
    const auto find_index = [choices](Value<Access> chosen) {
      return static_cast<std::size_t>(std::ranges::find(choices, chosen) - choices.begin());
    };
    layout::Item item = layout::make_constant_item<Value<Access>>(
        choices.size(), find_index, [choices](std::size_t index) { return choices[index]; });
    layout::identify_choices(item.columns.front(), choices);
    return add_member(name, access, nullptr, std::move(item));
  }
  /// Adds a pointer that is null or one of the functions `choices`, which are stored by name.
  template <auto... choices, class Access>
  Describe& one_of(const std::string& name, Access access) {
    EnumNames names;
    detail::parse_spelled_values(detail::spelled_values<choices...>(), 0, names);
    one_of(name, access, {choices...});
    layout::name_values(*item_, name, names);
    return *this;
  }

  /// Declares that the integer member `name`, listed before, holds values or flags of `Enum`.
  template <class Enum>
  Describe& name_values(const std::string& name) {
    layout::name_values(*item_, name, enum_names<Enum>());
    return *this;
  }
  /// Declares that the integer member `name`, listed before, holds `1 << value` for `Enum` values.
  template <class Enum>
  Describe& name_bits(const std::string& name) {
    layout::name_values(*item_, name, to_bit_names(enum_names<Enum>()));
    return *this;
  }
  /// Gives `names` to the numbers 0, 1 and so on of the integer or constant `name`, listed before.
  Describe& name_values(const std::string& name, const std::vector<std::string>& names) {
    layout::name_values(*item_, name, make_enum_names(names));
    return *this;
  }

  /// Declares that `Enums` index the dimensions of the array or sequence `name`, listed before.
  /// `void` stands for a dimension that has plain numbers as indices.
  template <class... Enums>
  Describe& name_indices(const std::string& name) {
    std::size_t dimension = 0;
    ((std::is_void_v<Enums> ? void()
                            : layout::name_indices(*item_, name, dimension, enum_names<Enums>()),
      ++dimension),
     ...);
    return *this;
  }

  /// Gives `names` to the indices 0, 1 and so on of the array or sequence `name`, listed before.
  Describe& name_indices(const std::string& name, const std::vector<std::string>& names) {
    layout::name_indices(*item_, name, 0, make_enum_names(names));
    return *this;
  }

  /// Makes reports show the field `name`, listed before, beside the index or key of each row. The
  /// mark changes neither the fingerprint nor which files load.
  Describe& label(const std::string& name) {
    layout::declare_label(*item_, name);
    return *this;
  }
  /// Marks the member `name`, listed before, as the state of a random generator. A report then
  /// leads with it only if nothing else differs. Standard random engines have the mark by default.
  Describe& generator(const std::string& name) {
    layout::declare_generator(*item_, name);
    return *this;
  }

  /// Declares that the start, a rebuild function or `after_load` restores the member `name`, listed
  /// before. A load fails if the member then differs from its saved value.
  Describe& derived(const std::string& name) {
    layout::declare_derived(*item_, name);
    return *this;
  }
  /// Declares that the container `name`, listed before, always has the items of the game's start,
  /// so that a load overwrites them in place. A load fails if the item count differs.
  Describe& fixed_size(const std::string& name) {
    layout::declare_fixed_size(*item_, name);
    return *this;
  }

  /// Adds the value `name`, which the game serializes itself. `get` returns a contiguous range of
  /// bytes, and `set(item, std::string_view)` deserializes it.
  template <class Access, class Set = std::nullptr_t>
  Describe& bytes(const std::string& name, Access get, Set set = nullptr) {
    layout::Column& column = item_->columns.emplace_back(layout::Column{name, Type::bytes});
    column.get = [get](void* item, std::string& scratch) {
      const auto& bytes = layout::invoke_accessor(get, *static_cast<T*>(item));
      static_assert(sizeof *std::ranges::data(bytes) == 1, "opaque bytes must be a range of bytes");
      scratch.assign(reinterpret_cast<const char*>(std::ranges::data(bytes)),
                     std::ranges::size(bytes));
      return layout::Datum{.contents = scratch};
    };
    if constexpr (!std::is_null_pointer_v<Set>) {
      column.set = [set](void* item, const layout::Datum& value) {
        std::invoke(set, *static_cast<T*>(item), value.contents);
      };
    }
    return *this;
  }

  /// Adds one arm of a tagged union, or one type in a heterogeneous list. `as` returns a pointer to
  /// it, or null for an item of another kind. List the tag first.
  template <class As>
  Describe& when(const std::string& name, As as) {
    using Kind = std::remove_pointer_t<std::remove_cvref_t<layout::AccessResult<As, T>>>;
    item_->has_mixed_sizes = item_->has_mixed_sizes || sizeof(Kind) > sizeof(T);
    layout::add_nested_item<T>(
        *item_, name, context_, false, [as](T& item) { return layout::invoke_accessor(as, item); },
        true);
    return *this;
  }

  /// Adds the container `name`, with one row per item, identified by position: an array of any
  /// rank, a standard container, or `items`, `linked` or `pool`. Maps and pools have their own
  /// keys. Returns the description of the items: list their fields on it, unless they have a
  /// `describe` function.
  template <class Access>
  auto table(const std::string& name, Access access) {
    using Row = typename decltype(add_table(name, access))::type;
    add_table(name, access);
    layout::Item& item = item_->tables.back().item;
    const layout::Context inner = context_.make_nested_context();
    item_->tables.back().needs_fields = !std::is_empty_v<Row>;
    if constexpr (layout::HasLayout<Row>) item = layout::make_item_layout<Row>(inner);
    return Describe<Row>(item, inner.depth);
  }

  /// Adds the container `name` with rows that `key` identifies. Throws if it already has keys.
  template <class Access, class KeyAccess>
  auto table(const std::string& name, Access access, const TableKey<KeyAccess>& key) {
    auto rows = table(name, access);
    layout::Table& added = item_->tables.back();
    if (added.key) {
      layout::throw_usage_error("the container of '" + name + "' already has keys",
                                "Omit the key, and list the id as a field");
    }
    added.is_unordered = added.is_unordered || key.order == Order::any;
    added.needs_rebuild = added.needs_rebuild || added.is_unordered;
    rows.set_key(added, key);
    return rows;
  }

 private:
  template <class>
  friend class Describe;
  template <class Access>
  using Value = std::remove_cvref_t<layout::AccessResult<Access, T>>;

  template <class Access, class Set>
  Describe& add_member(const std::string& name, const Access& access, const Set& set,
                       layout::Item&& inner) {
    using Accessed = layout::AccessResult<Access, T>;
    using V = Value<Access>;
    if constexpr (std::is_lvalue_reference_v<Accessed> && std::is_null_pointer_v<Set>) {
      const auto locate = [access](void* item) {
        return layout::to_void_pointer(
            std::addressof(layout::invoke_accessor(access, *static_cast<T*>(item))));
      };
      // A member of a virtual base has no such conversion, and no fixed offset.
      constexpr bool has_fixed_offset = [] {
        if constexpr (std::is_member_object_pointer_v<Access>)
          return std::is_convertible_v<Access, const V T::*>;
        return false;
      }();
      item_->add_nested_member(
          name, std::move(inner),
          {locate, has_fixed_offset, !std::is_const_v<std::remove_reference_t<Accessed>>});
    } else if constexpr (!layout::Described<V> && (layout::Number<V> || layout::Text<V>)) {
      item_->columns.push_back(layout::make_accessor_column<T, V>(name, access, set));
    } else {
      layout::Item::WithCopy write;
      if constexpr (!std::is_null_pointer_v<Set>) {
        write = [access, set](void* item, const auto& use) {
          V copy = layout::invoke_accessor(access, *static_cast<T*>(item));
          use(std::addressof(copy));
          std::invoke(set, *static_cast<T*>(item), std::move(copy));
        };
      }
      const auto read = [access](void* item, const auto& use) {
        V copy = layout::invoke_accessor(access, *static_cast<T*>(item));
        use(std::addressof(copy));
      };
      const std::size_t first = item_->columns.size();
      item_->add_copied_member(name, inner, read, write);
      if constexpr (std::is_trivially_copyable_v<V> && std::default_initializable<V>) {
        for (std::size_t index = 0; index < inner.columns.size(); ++index)
          layout::install_direct_getter<T, V>(item_->columns[first + index], inner.columns[index],
                                              access);
      }
    }
    return *this;
  }

  template <class Access>
  auto add_table(const std::string& name, const Access& access) {
    static_assert(std::is_lvalue_reference_v<layout::AccessResult<Access, T>>,
                  "a table's getter must return a reference: otherwise use mka::items");
    using V = Value<Access>;
    using Row = typename decltype(layout::get_table_row_type<V>())::type;
    add_member(name, access, nullptr, {.tables = {layout::make_container_table<V, Row>({})}});
    return std::type_identity<Row>();
  }

  template <class Row, class Visit, class Rebuild>
  auto add_table(const std::string& name, const Items<Row, Visit, Rebuild>& source) {
    layout::Table& table = item_->tables.emplace_back(layout::Table{name});
    table.complete_load = source.complete_load;
    table.needs_rebuild = true;
    table.has_polymorphic_items = std::is_polymorphic_v<Row>;
    table.visit = [visit = source.visit](void* owner, layout::ItemSink& sink) {
      visit(*static_cast<T*>(owner), AddItem(sink));
    };
    if constexpr (!std::is_null_pointer_v<Rebuild>) {
      table.has_custom_rebuild = true;
      table.rebuild = [rebuild = source.rebuild](void* owner, const layout::StoredRows& rows) {
        rebuild(*static_cast<T*>(owner), SavedItems(rows));
      };
    }
    return std::type_identity<Row>();
  }

  template <class Access, class Live>
  auto add_table(const std::string& name, const layout::Pool<Access, Live>& source) {
    using Row = std::ranges::range_value_t<Value<Access>>;
    const auto visit = [source](T& owner, AddItem add_item) {
      std::uint32_t number = 0;
      for (Row& slot : layout::invoke_accessor(source.slots, owner)) {
        if (std::invoke(source.live, slot)) add_item(number, slot);
        ++number;
      }
    };
    const auto rebuild = [source](T& owner, const SavedItems& saved) {
      layout::rebuild_pool(layout::invoke_accessor(source.slots, owner), source.live, saved);
    };
    if constexpr (requires(Value<Access> slots) { slots.resize(1); }) {
      const auto count = [source](T& owner) {
        return static_cast<std::uint32_t>(layout::invoke_accessor(source.slots, owner).size());
      };
      const auto resize = [source](T& owner, std::uint32_t size) {
        if (size > layout::max_pool_slots)
          layout::throw_usage_error("pool size " + std::to_string(size) +
                                    " exceeds the maximum of " +
                                    std::to_string(layout::max_pool_slots));
        layout::invoke_accessor(source.slots, owner).resize(size);
      };
      field(name + ".slots", count, resize);
    }
    add_table(name, items<Row>(visit, rebuild));
    item_->tables.back().has_custom_rebuild = false;
    item_->tables.back().key = {"slot", Type::u32};
    return std::type_identity<Row>();
  }

  template <class V>
  void set_key(layout::Table& table, const TableKey<std::type_identity<V>>& key) {
    table.key = {key.name, layout::get_cell_type<V>()};
    table.key->names = enum_names<V>();
  }

  template <class Access>
  void set_key(layout::Table& table, const TableKey<Access>& key) {
    // The item's `describe` function may also list the key as a field.
    std::erase_if(item_->columns,
                  [&](const layout::Column& column) { return column.name == key.name; });
    if constexpr (layout::is_specialization_of<Access, TextAccess>) {
      using V = Value<decltype(key.access.access)>;
      static_assert(std::same_as<std::ranges::range_value_t<V>, char>,
                    "a text key must be an array of char");
      text(key.name, key.access.access);
    } else {
      static_assert(layout::OneCell<Value<Access>>, "a key must be a number, an enum or a string");
      field(key.name, key.access);
    }
    table.key = std::move(item_->columns.back());
    item_->columns.pop_back();
  }

  layout::Item* item_;
  layout::Context context_;
};

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace mka
