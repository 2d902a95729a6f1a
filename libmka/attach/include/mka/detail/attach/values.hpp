#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <locale>
#include <memory>
#include <mka/detail/attach/layout.hpp>
#include <mka/detail/state/compiler_names.hpp>
#include <mka/fixed.hpp>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

// The C++ types that are stored in one cell each.

namespace mka::layout {

template <class V, template <class...> class Template>
inline constexpr bool is_specialization_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_specialization_of<Template<Arguments...>, Template> = true;

template <class V>
concept Number = std::is_arithmetic_v<V> || std::is_enum_v<V> || std::same_as<V, Fixed>;
template <class V>
concept CharArray = std::is_array_v<V> && std::same_as<std::remove_extent_t<V>, char>;
template <class V>
concept Text =
    is_specialization_of<V, std::basic_string> && std::same_as<typename V::value_type, char>;
template <class V>
concept BorrowedText =
    std::same_as<V, std::string_view> || std::same_as<V, const char*> || std::same_as<V, char*>;
template <class V>
concept RandomEngine = requires(V engine, std::stringstream stream) {
  engine.discard(1);
  stream << engine;
  stream >> engine;
};
template <class V>
concept Pointer =
    (std::is_pointer_v<V> && !BorrowedText<V>) || is_specialization_of<V, std::shared_ptr> ||
    is_specialization_of<V, std::weak_ptr>;
template <class V>
concept OneCell =
    Number<V> || CharArray<V> || Text<V> || BorrowedText<V> || RandomEngine<V> || Pointer<V>;

/// Returns the cell type of `V`. It is the same on every platform, even for `char`, `long` and
/// unscoped enums.
template <Number V>
constexpr Type get_number_type() {
  using enum Type;
  static_assert(sizeof(V) <= 8 && !std::same_as<V, long double>,
                "no cell type can store this number type: convert it in a getter");
  if constexpr (std::is_enum_v<V>) {
    return sizeof(V) == 4 ? i32 : get_number_type<std::underlying_type_t<V>>();
  } else if constexpr (std::same_as<V, Fixed>) {
    return fixed;
  } else if constexpr (std::same_as<V, bool>) {
    return boolean;
  } else if constexpr (std::is_floating_point_v<V>) {
    // An `f32` holds every value of the 16-bit types.
    return sizeof(V) <= 4 ? f32 : f64;
  } else {
    constexpr bool is_long = std::same_as<V, long> || std::same_as<V, unsigned long>;
    constexpr auto size = static_cast<std::size_t>(is_long ? 3 : std::countr_zero(sizeof(V)));
    constexpr bool has_sign = std::is_signed_v<V> && !std::same_as<V, char>;
    return has_sign ? std::array{i8, i16, i32, i64}[size] : std::array{u8, u16, u32, u64}[size];
  }
}

template <OneCell V>
constexpr Type get_cell_type() {
  if constexpr (Number<V>) return get_number_type<V>();
  return Pointer<V> ? Type::link : RandomEngine<V> ? Type::bytes : Type::string;
}

template <class V>
void* to_void_pointer(V* pointer) {
  return const_cast<std::remove_cv_t<V>*>(pointer);
}

template <OneCell V>
Datum to_datum(const V& value, [[maybe_unused]] std::string& scratch) {
  if constexpr (Number<V>) {
    if constexpr (sizeof(V) == get_cell_width(get_number_type<V>())) {
      return {load_cell(reinterpret_cast<const std::byte*>(&value), sizeof(V), 0)};
    } else if constexpr (std::is_floating_point_v<V>) {
      return {std::bit_cast<std::uint32_t>(static_cast<float>(value))};
    } else {
      return {static_cast<std::uint64_t>(value)};
    }
  } else if constexpr (CharArray<V>) {
    // A load fills the rest of the array with zeros.
    const std::string_view bytes(value, sizeof(V));
    return {.contents = bytes.substr(0, bytes.find_last_not_of('\0') + 1)};
  } else if constexpr (RandomEngine<V>) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream << value;
    return {.contents = scratch = std::move(stream).str()};
  } else if constexpr (is_specialization_of<V, std::weak_ptr>) {
    return {.pointer = to_void_pointer(value.lock().get())};
  } else if constexpr (Pointer<V>) {
    return {.pointer = value ? to_void_pointer(std::to_address(value)) : nullptr};
  } else if constexpr (std::is_pointer_v<V>) {
    return {.contents = value == nullptr ? "" : value};
  } else {
    return {.contents = value};
  }
}

/// Borrowed text has no memory to be written to.
template <class V>
concept Settable = OneCell<V> && !BorrowedText<V>;

/// Returns the cell `raw` as a `V` that is narrower than its cell. Throws unless that is exact.
template <Number V>
V narrow_cell(std::uint64_t raw) {
  V value{};
  if constexpr (std::is_floating_point_v<V>) {
    value = static_cast<V>(std::bit_cast<float>(static_cast<std::uint32_t>(raw)));
  } else {
    value = static_cast<V>(raw);
  }
  std::string scratch;
  if (to_datum(value, scratch).raw == raw) return value;
  throw_usage_error("its " + std::to_string(8 * sizeof(V)) + "-bit type cannot hold " +
                        format_cell(get_number_type<V>(), raw),
                    "Give the member a wider type");
}

template <Settable V>
void from_datum(const Datum& datum, V& value) {
  if constexpr (std::same_as<V, bool>) {
    value = datum.raw != 0;
  } else if constexpr (Number<V>) {
    if constexpr (sizeof(V) == get_cell_width(get_number_type<V>())) {
      store_cell(reinterpret_cast<std::byte*>(&value), sizeof(V), 0, datum.raw);
    } else {
      value = narrow_cell<V>(datum.raw);
    }
  } else if constexpr (CharArray<V>) {
    write_char_array(datum.contents, value);
  } else if constexpr (RandomEngine<V>) {
    // Contents are empty if the save predates this generator, which retains its initial state.
    if (datum.contents.empty()) return;
    std::istringstream stream{std::string(datum.contents)};
    stream.imbue(std::locale::classic());
    if (!(stream >> value))
      throw_usage_error("the saved text is not a valid state of this random engine");
  } else if constexpr (std::is_pointer_v<V>) {
    value = static_cast<V>(datum.pointer);
  } else if constexpr (Pointer<V>) {
    using Target = typename V::element_type;
    if (datum.owner == nullptr) return value.reset();
    value = std::shared_ptr<Target>(*datum.owner, static_cast<Target*>(datum.pointer));
  } else {
    value.assign(datum.contents);
  }
}

/// Returns the column of an item that is a `V`. Throws if `V` is a pointer and `target` is empty.
template <OneCell V>
Column make_column(const std::string& target = {}) {
  if constexpr (Number<V>) {
    if constexpr (sizeof(V) == get_cell_width(get_number_type<V>())) {
      Column scalar_column = make_scalar_column({}, get_number_type<V>());
      scalar_column.names = enum_names<V>();
      return scalar_column;
    }
  }
  Column column{.type = get_cell_type<V>(), .target = Pointer<V> ? target : std::string()};
  if (Pointer<V> && target.empty()) {
    throw_usage_error("a description has a pointer with no target table",
                      "Describe it with 'pointer', 'constant' or 'one_of'");
  }
  column.is_char_array = CharArray<V>;
  column.is_generator = RandomEngine<V>;
  column.needs_owner = Pointer<V> && !std::is_pointer_v<V>;
  constexpr bool is_self_contained =
      Number<V> || CharArray<V> || (Pointer<V> && !is_specialization_of<V, std::weak_ptr>);
  column.member = make_item_member(is_self_contained ? sizeof(V[1]) : 0);
  column.get = column.member.read = [](void* item, std::string& scratch) {
    return to_datum(*static_cast<V*>(item), scratch);
  };
  if constexpr (Settable<V>) {
    column.set = [](void* item, const Datum& value) { from_datum(value, *static_cast<V*>(item)); };
  }
  return column;
}

/// Returns the layout of `V`, an array of `char` or an array of such arrays, as text.
template <class V>
Item make_text_item() {
  static_assert(
      std::is_bounded_array_v<V> || requires { std::tuple_size<V>::value; },
      "'text' takes an array of char, or an array of such arrays");
  using Element = std::remove_cvref_t<decltype(std::declval<V&>()[0])>;
  Item item;
  if constexpr (std::same_as<Element, char>) {
    item.columns.push_back(make_text_column(sizeof(V)));
  } else {
    for (std::size_t index = 0; index < sizeof(V) / sizeof(Element); ++index) {
      item.add_nested_member(
          "[" + std::to_string(index) + "]", make_text_item<Element>(),
          {[index](void* array) { return to_void_pointer(&(*static_cast<V*>(array))[index]); }});
    }
  }
  return item;
}

}  // namespace mka::layout
