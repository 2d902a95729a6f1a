#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mka/calendar.hpp>
#include <mka/detail/state/compiler_names.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/typed/handles.hpp>
#include <mka/fixed.hpp>
#include <mka/state/schema.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace mka {

/// A string literal as a template argument.
template <std::size_t size>
struct Name {
  std::array<char, size> characters{};

  constexpr Name(const char (&text)[size]) { std::copy_n(text, size, characters.begin()); }
  constexpr std::string_view get_view() const { return {characters.data(), size - 1}; }
};

inline constexpr TableKind dynamic = TableKind::dynamic;

template <Name name, TableKind kind = TableKind::fixed>
struct Table {
  static constexpr std::string_view table_name = name.get_view();
  static constexpr TableKind table_kind = kind;
};

/// The owner of script variables that belong to no entity.
struct TheWorld : Table<""> {};
inline constexpr Id<TheWorld> the_world;

enum class ColumnTrait : std::uint8_t { group_key, local };
inline constexpr ColumnTrait group_key = ColumnTrait::group_key;
inline constexpr ColumnTrait local = ColumnTrait::local;

/// As a column's type: a `Value` for each row of `T`, a fixed table with row names.
template <class T, class Value>
struct Per {};

namespace detail {

/// For a `static_assert` that fails only where its template is used.
template <class>
inline constexpr bool always_false = false;

/// The cell type and shape of a column of type `Value`. `Key` selects an element of an array.
template <class Value>
struct ColumnShape {
  using Cell = Value;
  using Index = void;
};
template <class Value, std::size_t count>
struct ColumnShape<std::array<Value, count>> {
  static_assert(count > 0 && count <= max_columns, "an array column has 1 to 1,024 elements");
  using Cell = Value;
  using Index = void;
  using Key = std::size_t;
  static constexpr std::size_t length = count;
  static constexpr std::size_t get_index(Key key) { return key; }
};
template <class T, class Value>
struct ColumnShape<Per<T, Value>> {
  using Cell = Value;
  using Index = T;
  using Key = Ref<T>;
  static constexpr std::size_t get_index(Key key) { return key.row; }
};
template <class Column>
using ShapeOf = ColumnShape<typename Column::Value>;

template <class Column>
concept ArrayColumn = requires { typename ShapeOf<Column>::Key; };

/// The column type of a single element of `Array`.
template <class Array>
struct Element : Array {
  using Value = typename ShapeOf<Array>::Cell;
};

template <class Column>
void add_columns(std::vector<ColumnInfo>& columns) {
  const ColumnInfo info = Column::get_info();
  if constexpr (requires { ShapeOf<Column>::length; }) {
    for (std::size_t index = 0; index < ShapeOf<Column>::length; ++index) {
      columns.emplace_back(info).name = format_element_name(info.name, std::to_string(index));
    }
  } else {
    columns.push_back(info);
  }
}

template <class Value>
struct Target {
  using Table = void;
};
template <class T>
struct Target<Ref<T>> {
  using Table = T;
};
template <class T>
struct Target<Id<T>> {
  using Table = T;
};
template <class Value>
using TargetOf = typename Target<Value>::Table;

template <class Value>
constexpr Type deduce_cell_type() {
  if constexpr (std::is_enum_v<Value>) {
    return deduce_cell_type<std::underlying_type_t<Value>>();
  } else if constexpr (std::is_same_v<Value, Fixed>) {
    return Type::fixed;
  } else if constexpr (std::is_same_v<Value, Date>) {
    return Type::date;
  } else if constexpr (std::is_same_v<Value, Text>) {
    return Type::text;
  } else if constexpr (!std::is_void_v<TargetOf<Value>>) {
    return sizeof(Value) == 4 ? Type::ref : Type::id;
  } else if constexpr (std::is_same_v<Value, float> || std::is_same_v<Value, double>) {
    return sizeof(Value) == 4 ? Type::f32 : Type::f64;
  } else {
    static_assert(std::is_integral_v<Value> && !std::is_same_v<Value, bool> &&
                      !std::is_same_v<Value, char> && !std::is_same_v<Value, wchar_t> &&
                      sizeof(Value) <= 8,
                  "a cell is a sized integer, an enum, a float, Fixed, Date, Ref, Id or Text");
    return get_integer_type(sizeof(Value), std::is_signed_v<Value>);
  }
}

template <class Value>
using BitsOf = std::conditional_t<
    sizeof(Value) == 8, std::uint64_t,
    std::conditional_t<sizeof(Value) == 4, std::uint32_t,
                       std::conditional_t<sizeof(Value) == 2, std::uint16_t, std::uint8_t>>>;

template <class Value>
constexpr std::uint64_t to_raw(Value value) {
  return std::bit_cast<BitsOf<Value>>(value);
}

template <class Value>
constexpr Value from_raw(std::uint64_t raw) {
  return std::bit_cast<Value>(static_cast<BitsOf<Value>>(raw));
}

template <class Value>
ColumnInfo describe_cell(std::string_view name) {
  ColumnInfo info{.name = std::string(name), .type = deduce_cell_type<Value>()};
  if constexpr (std::is_enum_v<Value>) info.names = normalize_names(enum_names<Value>(), info.type);
  if constexpr (!std::is_void_v<TargetOf<Value>>) info.target = TargetOf<Value>::table_name;
  return info;
}

/// `Id<Item>` if `Item` is a table, which may be incomplete; otherwise `Item`.
template <class Item>
using ItemOf = std::conditional_t<!std::is_class_v<Item> || !std::is_void_v<TargetOf<Item>> ||
                                      std::is_same_v<Item, Fixed> || std::is_same_v<Item, Date> ||
                                      std::is_same_v<Item, Text>,
                                  Item, Id<Item>>;

template <auto expected_trait, auto... traits>
inline constexpr bool has_trait =
    (std::is_same_v<std::integral_constant<decltype(expected_trait), expected_trait>,
                    std::integral_constant<decltype(traits), traits>> ||
     ...);

}  // namespace detail

/// `traits` are any of `group_key`, `local` and an `OnDelete` rule. With a `std::array` or a `Per`
/// as `V`, it is an array column.
template <class T, Name column_name, class V, auto... traits>
struct Column {
  using Owner = T;
  using Value = V;
  static constexpr std::string_view name = column_name.get_view();
  static constexpr bool local = detail::has_trait<ColumnTrait::local, traits...>;
  static constexpr bool group_key = detail::has_trait<ColumnTrait::group_key, traits...>;

  static ColumnInfo get_info() {
    using Shape = detail::ColumnShape<V>;
    static_assert(!detail::ArrayColumn<Column> || !(local || group_key),
                  "an array column cannot be a group key or local");
    ColumnInfo info = detail::describe_cell<typename Shape::Cell>(name);
    if constexpr (!std::is_void_v<typename Shape::Index>) {
      info.index_table = Shape::Index::table_name;
    }
    if (detail::has_trait<OnDelete::clear, traits...>) info.on_delete = OnDelete::clear;
    if (detail::has_trait<OnDelete::cascade, traits...>) info.on_delete = OnDelete::cascade;
    info.group_key = group_key;
    info.local = local;
    return info;
  }
};

template <VariableKind variable_kind, class T, Name variable_name, class K, class V>
struct Variable {
  using Owner = T;
  using Key = K;
  using Value = V;
  static constexpr VariableKind kind = variable_kind;
  static constexpr std::string_view name = variable_name.get_view();
};

template <class Owner, Name name, class Value = Fixed>
using NumberVar = Variable<VariableKind::number, Owner, name, std::uint8_t, Value>;
template <class Owner, Name name>
using FlagVar = Variable<VariableKind::flag, Owner, name, std::uint8_t, std::uint8_t>;
template <class Owner, Name name, class Target>
using EntityVar = Variable<VariableKind::entity, Owner, name, std::uint8_t, Id<Target>>;
/// `Item` is any cell type, or a table for a list of its ids.
template <class Owner, Name name, class Item>
using ListVar = Variable<VariableKind::list, Owner, name, std::uint32_t, detail::ItemOf<Item>>;
template <class Owner, Name name, class Key, class Value = Fixed>
using MapVar = Variable<VariableKind::map, Owner, name, Key, Value>;

/// Links from entities of `A` to entities of `B`, each with a value. Deleting either entity removes
/// the link.
template <Name relation_name, class A, class B, class V = std::uint8_t, bool is_frozen = false>
struct Relation {
  using From = A;
  using To = B;
  using Value = V;
  static constexpr std::string_view name = relation_name.get_view();
  static constexpr bool frozen = is_frozen;
};

/// A relation between fixed tables that only start routines write.
template <Name name, class A, class B, class V = std::uint8_t>
using FrozenRelation = Relation<name, A, B, V, true>;

}  // namespace mka
