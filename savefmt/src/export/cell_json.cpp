#include <array>
#include <bit>
#include <charconv>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/cell_json.hpp>
#include <mka/internal/json.hpp>

namespace mka {
namespace {

template <class Number>
void append_number(Number number, std::string& out) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

}  // namespace

void append_value_json(Type type, std::uint64_t raw, std::string& out) {
  if (is_integer(type) || type == Type::ref) {
    return is_signed(type) ? append_number(sign_extend(type, raw), out) : append_number(raw, out);
  }
  const std::string text = format_cell(type, raw);
  // Of a float's forms, only "nan" and "inf" have an 'n'.
  const bool is_unquoted = type == Type::fixed || type == Type::boolean || text == "null" ||
                           (is_float(type) && !text.contains('n'));
  if (is_unquoted) {
    out += text;
  } else {
    append_json_string(text, out);
  }
}

double to_double(Type type, std::uint64_t raw) {
  if (type == Type::f64) return std::bit_cast<double>(raw);
  if (type == Type::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
  if (!is_signed(type)) return static_cast<double>(raw);
  return static_cast<double>(sign_extend(type, raw)) / (type == Type::fixed ? 65'536 : 1);
}

ColumnValues::ColumnValues(const Schema& schema, const CellFormatter& texts, ColumnRef column)
    : texts_(&texts),
      column_(column),
      is_link_(schema[column].type == Type::link),
      type_(is_link_ ? get_linked_type(schema, column) : schema[column].type),
      is_textual_(type_ == Type::text || is_pooled(type_) || !schema[column].names.empty() ||
                  !get_target_row_names(schema, schema[column]).empty()) {}

std::string ColumnValues::format_value(std::uint64_t raw) const {
  if (is_textual_) return to_valid_utf8(texts_->format(column_, raw));
  const auto found = find_value(raw);
  return found ? format_cell(type_, *found) : "null";
}

void ColumnValues::append_json(std::uint64_t raw, std::string& out) const {
  const auto found = find_value(raw);
  if (!found) {
    out += "null";
  } else if (is_textual_) {
    append_json_string(texts_->format(column_, raw), out);
  } else {
    append_value_json(type_, *found, out);
  }
}

}  // namespace mka
