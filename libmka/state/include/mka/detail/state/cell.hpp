#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

// A cell's *raw value* is its bits, zero-extended to 64.

namespace mka {

/// Files store these numbers: add to the end only.
enum class Type : std::uint8_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f32,
  f64,
  fixed,  ///< Signed, 8 bytes, 16 bits of fraction.
  date,   ///< Signed, 4 bytes.
  ref,    ///< 4 bytes: a row of a fixed table. Never null.
  id,     ///< 8 bytes: slot above generation. Zero is null.
  text,   ///< 4 bytes: where a string starts in the text table. Zero is the empty string.
  // The rest are for described tables and for commands.
  boolean,  ///< 1 byte: 0 or 1.
  string,   ///< 8 bytes: the hash of text that the string table holds. Zero is the empty string.
  bytes,    ///< As `string`, for binary data.
  link,  ///< 8 bytes: a pointer, as `make_link` the id or row number of its target. Zero is null.
};

struct TypeTraits {
  Type value;
  std::string_view name;
  std::uint8_t width;  ///< In bytes.
  bool is_integer;
  bool is_signed;          ///< In two's complement, so not a float.
  bool is_number;          ///< Its values can be added.
  bool is_scalar;          ///< A number or a date, for which all bit patterns are valid.
  bool is_opaque;          ///< Its raw value is a hash or an encoded pointer.
  bool is_engine_type;     ///< A table that is not described may have it.
  bool is_described_type;  ///< A described table may have it.
};

// clang-format off
inline constexpr auto cell_type_traits = std::to_array<TypeTraits>({
  // value          name      width integer signed number scalar opaque engine described
    {Type::u8,      "u8",     1,    true,   false, true,  true,  false, true,  true},
    {Type::i8,      "i8",     1,    true,   true,  true,  true,  false, true,  true},
    {Type::u16,     "u16",    2,    true,   false, true,  true,  false, true,  true},
    {Type::i16,     "i16",    2,    true,   true,  true,  true,  false, true,  true},
    {Type::u32,     "u32",    4,    true,   false, true,  true,  false, true,  true},
    {Type::i32,     "i32",    4,    true,   true,  true,  true,  false, true,  true},
    {Type::u64,     "u64",    8,    true,   false, true,  true,  false, true,  true},
    {Type::i64,     "i64",    8,    true,   true,  true,  true,  false, true,  true},
    {Type::f32,     "f32",    4,    false,  false, true,  true,  false, true,  true},
    {Type::f64,     "f64",    8,    false,  false, true,  true,  false, true,  true},
    {Type::fixed,   "fixed",  8,    false,  true,  true,  true,  false, true,  true},
    {Type::date,    "date",   4,    false,  true,  false, true,  false, true,  true},
    {Type::ref,     "ref",    4,    false,  false, false, false, false, true,  false},
    {Type::id,      "id",     8,    false,  false, false, false, false, true,  false},
    {Type::text,    "text",   4,    false,  false, false, false, false, true,  false},
    {Type::boolean, "bool",   1,    false,  false, false, false, false, false, true},
    {Type::string,  "string", 8,    false,  false, false, false, true,  false, true},
    {Type::bytes,   "bytes",  8,    false,  false, false, false, true,  false, true},
    {Type::link,    "link",   8,    false,  false, false, false, true,  false, true},
});
// clang-format on

/// `type` must be an enumerator.
constexpr const TypeTraits& get_traits(Type type) {
  return cell_type_traits[static_cast<std::size_t>(type)];
}

constexpr std::size_t get_cell_width(Type type) { return get_traits(type).width; }
constexpr bool is_signed(Type type) { return get_traits(type).is_signed; }
constexpr bool is_integer(Type type) { return get_traits(type).is_integer; }
constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f64; }

/// Returns the integer type of `width` bytes, which must be 1, 2, 4 or 8.
constexpr Type get_integer_type(std::size_t width, bool has_sign) {
  for (const TypeTraits& traits : cell_type_traits) {
    if (traits.is_integer && traits.width == width && traits.is_signed == has_sign)
      return traits.value;
  }
  return Type::i64;
}

/// Returns whether cells of `type` are hashes of variable-length contents in a `StringPool`.
constexpr bool is_pooled(Type type) { return type == Type::string || type == Type::bytes; }

/// Returns a mask of the bits that a cell of `type` occupies.
constexpr std::uint64_t get_cell_mask(Type type) {
  return ~std::uint64_t{0} >> (64 - 8 * get_cell_width(type));
}

constexpr std::int64_t sign_extend(Type type, std::uint64_t raw) {
  const auto unused_bits = 64 - 8 * get_cell_width(type);
  return static_cast<std::int64_t>(raw << unused_bits) >> unused_bits;
}

/// Generations start at 1. A row of a fixed table has the id `make_id(row, 1)`.
constexpr std::uint64_t make_id(std::uint32_t slot, std::uint32_t generation) {
  return std::uint64_t{slot} << 32 | generation;
}
constexpr std::uint32_t get_id_slot(std::uint64_t id) {
  return static_cast<std::uint32_t>(id >> 32);
}
constexpr std::uint32_t get_id_generation(std::uint64_t id) {
  return static_cast<std::uint32_t>(id);
}

/// Returns the link to the row with `id`, which must be sign-extended if it is signed. Flipping the
/// top bit reserves zero for null, since games use the ids 0 and -1.
constexpr std::uint64_t make_link(std::uint64_t id) { return id ^ std::uint64_t{1} << 63; }
constexpr std::uint64_t make_link_from_cell(Type type, std::uint64_t raw) {
  return make_link(is_signed(type) ? static_cast<std::uint64_t>(sign_extend(type, raw)) : raw);
}
constexpr std::uint64_t get_linked_id(std::uint64_t link) { return make_link(link); }

/// Calls `visit` with a zero of the unsigned type that is `width` bytes wide.
template <class Visit>
decltype(auto) dispatch_on_width(std::size_t width, const Visit& visit) {
  if (width == 8) return visit(std::uint64_t{});
  if (width == 4) return visit(std::uint32_t{});
  if (width == 2) return visit(std::uint16_t{});
  return visit(std::uint8_t{});
}

/// Returns the raw value at `row` of `cells`, which are `width` bytes each, in native byte order.
inline std::uint64_t load_cell(const std::byte* cells, std::size_t width, std::size_t row) {
  return dispatch_on_width(width, [&](auto value) -> std::uint64_t {
    std::memcpy(&value, cells + row * sizeof value, sizeof value);
    return value;
  });
}

inline void store_cell(std::byte* cells, std::size_t width, std::size_t row, std::uint64_t raw) {
  dispatch_on_width(width, [&](auto value) {
    value = static_cast<decltype(value)>(raw);
    std::memcpy(cells + row * sizeof value, &value, sizeof value);
  });
}

/// Converts `count` cells in place from native byte order to little-endian, or back.
void swap_if_big_endian(std::byte* cells, std::size_t width, std::size_t count);

std::string_view get_type_name(Type type);
std::optional<Type> parse_type(std::string_view name);

/// Formats `raw` as "-3", "0.25", "1444-11-11", "12v3" (slot 12, generation 3) or "null". A text
/// cell gives its offset and a pooled cell its hash; `CellFormatter` resolves those. `parse_cell`
/// restores everything except a NaN's payload.
std::string format_cell(Type type, std::uint64_t raw);
/// Returns the raw value for `text`, or nothing if it is malformed or out of range for `type`.
std::optional<std::uint64_t> parse_cell(Type type, std::string_view text);

}  // namespace mka
