#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The names of a fixed table's rows, as references and arrays use them. An array is one column for
// each element: "price[grain]", "wheels[2]".

namespace mka {

/// Returns the row of a fixed table that the `ref` or `id` cell `raw` refers to, or nothing for a
/// null or stale id.
constexpr std::optional<std::size_t> find_referenced_row(Type type, std::uint64_t raw) {
  if (type == Type::ref) return static_cast<std::size_t>(raw);
  if (get_id_generation(raw) != 1) return std::nullopt;
  return get_id_slot(raw);
}

constexpr std::uint64_t make_row_reference(Type type, std::size_t row) {
  return type == Type::ref ? row : make_id(static_cast<std::uint32_t>(row), 1);
}

/// Returns the row names of the table that `column` refers to, which may be empty.
std::span<const std::string> get_target_row_names(const Schema& schema, const ColumnInfo& column);
std::optional<std::string_view> find_target_row_name(const Schema& schema, const ColumnInfo& column,
                                                     std::uint64_t raw);
std::optional<std::uint64_t> parse_target_name(const Schema& schema, const ColumnInfo& column,
                                               std::string_view name);

/// Returns whether `a` and `b` are both non-empty and differ.
bool are_names_different(std::span<const std::string> a, std::span<const std::string> b);
/// Returns, for each name in `a`, its index in `b`, or `no_row`.
std::vector<std::size_t> match_names(std::span<const std::string> a,
                                     std::span<const std::string> b);

std::string format_element_name(std::string_view array, std::string_view element);
/// Returns "price" for "price[grain]", and any other `column` unchanged.
std::string_view get_array_prefix(std::string_view column);
/// Returns "grain" for "price[grain]", and an empty string for any other `column`.
std::string_view get_element_subscript(std::string_view column);
/// Returns the indices of the columns of `table` that are elements of `array`, in ascending order.
std::vector<std::size_t> find_array_columns(const TableInfo& table, std::string_view array);

}  // namespace mka
