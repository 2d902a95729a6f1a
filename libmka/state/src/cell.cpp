#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <format>
#include <limits>
#include <locale>
#include <mka/calendar.hpp>
#include <mka/detail/state/cell.hpp>
#include <mka/internal/numbers.hpp>
#include <sstream>

namespace mka {
namespace {

/// Returns the shortest digits that parse back to `value`. Only a magnitude below 1e-4 or from 1e16
/// on gets an exponent, so that 100000 is not printed as 1e+05.
template <std::floating_point Float>
std::string format_float(Float value) {
  const Float magnitude = std::abs(value);
  const bool has_exponent = magnitude != 0 && (magnitude < static_cast<Float>(1e-4) ||
                                               magnitude >= static_cast<Float>(1e16));
  std::array<char, 32> buffer{};
  const auto notation = has_exponent ? std::chars_format::scientific : std::chars_format::fixed;
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, notation).ptr};
}

constexpr std::uint64_t fixed_one = 65'536;

std::uint64_t to_fraction(std::uint64_t digits, std::uint64_t scale) {
  return (digits * fixed_one + scale / 2) / scale;
}

/// Formats `raw` with the fewest decimals that parse back to the same value.
std::string format_fixed(std::uint64_t raw) {
  const bool is_negative = static_cast<std::int64_t>(raw) < 0;
  const std::uint64_t magnitude = is_negative ? 0 - raw : raw;
  const std::uint64_t fraction = magnitude % fixed_one;
  std::string integer_part = std::format("{}{}", is_negative ? "-" : "", magnitude / fixed_one);
  if (fraction == 0) return integer_part;
  for (std::uint64_t decimal_count = 1, scale = 10;; ++decimal_count, scale *= 10) {
    const std::uint64_t digits = (fraction * scale + fixed_one / 2) / fixed_one;
    if (to_fraction(digits, scale) == fraction)
      return std::format("{}.{:0{}}", integer_part, digits, decimal_count);
  }
}

bool is_digit_run(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Rewrites a number with an exponent as a plain decimal of exactly its value, with a point only if
/// it has a fraction: "1.5e3" as "1500", and "1e-05" as "0.00001". Returns other text unchanged.
std::string expand_exponent(std::string_view text) {
  const std::size_t separator = text.find_first_of("eE");
  if (separator == std::string_view::npos) return std::string(text);
  const std::string_view sign = text.substr(0, text.starts_with('-') ? 1 : 0);
  std::string digits(text.substr(sign.size(), separator - sign.size()));
  const std::size_t integer_digit_count = std::min(digits.find('.'), digits.size());
  digits.erase(integer_digit_count, 1);
  const std::string_view power = text.substr(separator + 1);
  // A double's exponent has at most three digits, and a larger one would only cost memory.
  const auto exponent = parse_decimal<std::int16_t>(power.substr(power.starts_with('+') ? 1 : 0));
  if (!is_digit_run(digits) || !exponent || std::abs(*exponent) > 999 || power.starts_with("+-")) {
    return std::string(text);
  }
  const auto zero_count = static_cast<std::size_t>(std::abs(*exponent));
  digits.insert(*exponent < 0 ? 0 : digits.size(), zero_count, '0');
  digits.insert(integer_digit_count + (*exponent < 0 ? 0 : zero_count), 1, '.');
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return std::format("{}0{}", sign, digits);
}

std::optional<std::uint64_t> parse_fixed(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const auto point = text.find('.');
  const auto integer_part = parse_decimal<std::uint64_t>(text.substr(0, point));
  const auto decimals = point == std::string_view::npos ? "0" : text.substr(point + 1);
  if (!integer_part || *integer_part > std::uint64_t{1} << 47 || !is_digit_run(decimals))
    return std::nullopt;
  // Long multiplication from the last digit gives the fraction in half units, rounded down.
  std::uint64_t half_units = 0;
  for (std::size_t index = decimals.size(); index-- > 0;) {
    half_units =
        (static_cast<std::uint64_t>(decimals[index] - '0') * 2 * fixed_one + half_units) / 10;
  }
  const std::uint64_t magnitude = *integer_part * fixed_one + (half_units + 1) / 2;
  if (magnitude > (std::uint64_t{1} << 63) - (is_negative ? 0 : 1)) return std::nullopt;
  return is_negative ? 0 - magnitude : magnitude;
}

template <class Float, class Bits>
std::optional<std::uint64_t> parse_float(std::string_view text) {
  using Limits = std::numeric_limits<Float>;
  const Bits sign = text.starts_with('-') ? Bits{1} << (8 * sizeof(Bits) - 1) : 0;
  const std::string_view unsigned_text = text.substr(sign != 0 ? 1 : 0);
  if (unsigned_text == "inf") return sign | std::bit_cast<Bits>(Limits::infinity());
  if (unsigned_text == "nan") return sign | std::bit_cast<Bits>(Limits::quiet_NaN());
  // libc++ 19 has no std::from_chars for floats.
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  Float value{};
  stream >> std::noskipws >> value;
  // libc++ reports a subnormal result as a failure, but stores it.
  const bool is_subnormal = value != 0 && value > -Limits::min() && value < Limits::min();
  if ((stream.fail() && !is_subnormal) || !stream.eof()) return std::nullopt;
  return std::bit_cast<Bits>(value);
}

std::optional<std::uint64_t> parse_id(std::string_view text) {
  if (text == "null") return 0;
  const auto separator = text.find_first_of("vV");
  if (separator == std::string_view::npos) return std::nullopt;
  const auto slot = parse_decimal<std::uint32_t>(text.substr(0, separator));
  const auto generation = parse_decimal<std::uint32_t>(text.substr(separator + 1));
  if (!slot || !generation) return std::nullopt;
  return make_id(*slot, *generation);
}

std::optional<std::uint64_t> parse_integer(Type type, std::string_view text) {
  if (!is_signed(type)) {
    const auto value = parse_decimal<std::uint64_t>(text);
    return value && *value <= get_cell_mask(type) ? value : std::nullopt;
  }
  const auto value = parse_decimal<std::int64_t>(text);
  if (!value) return std::nullopt;
  const std::uint64_t raw = static_cast<std::uint64_t>(*value) & get_cell_mask(type);
  return sign_extend(type, raw) == *value ? std::optional(raw) : std::nullopt;
}

std::optional<std::uint64_t> parse_link(std::string_view text) {
  if (text == "null") return 0;
  const auto id = parse_integer(text.starts_with('-') ? Type::i64 : Type::u64, text);
  return id ? std::optional(make_link(*id)) : std::nullopt;
}

}  // namespace

void swap_if_big_endian(std::byte* cells, std::size_t width, std::size_t count) {
  if (std::endian::native == std::endian::little) return;
  dispatch_on_width(width, [&](auto cell) {
    for (std::byte* address = cells; address != cells + count * sizeof cell;
         address += sizeof cell) {
      std::reverse(address, address + sizeof cell);
    }
  });
}

std::string_view get_type_name(Type type) { return get_traits(type).name; }

std::optional<Type> parse_type(std::string_view name) {
  const auto found = std::ranges::find(cell_type_traits, name, &TypeTraits::name);
  return found != cell_type_traits.end() ? std::optional(found->value) : std::nullopt;
}

std::string format_cell(Type type, std::uint64_t raw) {
  switch (type) {
    case Type::f32:
      return format_float(std::bit_cast<float>(static_cast<std::uint32_t>(raw)));
    case Type::f64:
      return format_float(std::bit_cast<double>(raw));
    case Type::fixed:
      return format_fixed(raw);
    case Type::date:
      return Date{static_cast<std::int32_t>(raw)}.text();
    case Type::id:
      return raw == 0 ? "null" : std::format("{}v{}", get_id_slot(raw), get_id_generation(raw));
    case Type::boolean:
      return raw > 1 ? std::to_string(raw) : raw == 1 ? "true" : "false";
    case Type::link:
      return raw == 0 ? "null" : format_cell(Type::i64, get_linked_id(raw));
    default:
      return is_signed(type) ? std::to_string(sign_extend(type, raw)) : std::to_string(raw);
  }
}

std::optional<std::uint64_t> parse_cell(Type type, std::string_view text) {
  switch (type) {
    case Type::f32:
      return parse_float<float, std::uint32_t>(text);
    case Type::f64:
      return parse_float<double, std::uint64_t>(text);
    case Type::fixed:
      return parse_fixed(expand_exponent(text));
    case Type::date:
      if (const auto date = Date::parse(text)) return static_cast<std::uint32_t>(date->days);
      return std::nullopt;
    case Type::id:
      return parse_id(text);
    case Type::boolean:
      if (text == "true" || text == "false") return text == "true" ? 1 : 0;
      return parse_integer(type, text);
    case Type::link:
      return parse_link(text);
    default:
      return parse_integer(type, expand_exponent(text));
  }
}

}  // namespace mka
