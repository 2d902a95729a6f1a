#include "migrate/cell_conversion.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/integer_cells.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

/// Returns the number that `stored` has for `name`, which it gains if it lacks it.
std::int64_t intern_enum_name(EnumNames& stored, std::string_view name, std::int64_t number,
                              bool is_flag) {
  if (const auto known = find_enum_number(stored, name)) return *known;
  if (find_enum_name(stored, number)) number = is_flag ? 1 : 0;
  while (find_enum_name(stored, number))
    number = is_flag && number < INT64_MAX / 2 ? number * 2 : number + 1;
  stored.insert(std::ranges::lower_bound(stored, number, {}, &EnumValue::number),
                {number, std::string(name)});
  return number;
}

/// The game's names for a column's values, and its declared renames.
struct CurrentNames {
  std::span<const EnumValue> names;
  std::span<const ValueRename> renames;
};

/// Returns the number that `stored` has for `value` of `source`, under its current name.
std::int64_t intern_renamed_value(EnumNames& stored, const EnumNames& source,
                                  const EnumValue& value, const CurrentNames& current) {
  const auto is_in_source = [&](std::string_view name) {
    return find_enum_number(source, name).has_value();
  };
  const auto is_current = [&](std::string_view name) {
    return std::ranges::contains(current.names, name, &EnumValue::name);
  };
  const std::string_view name =
      find_current_name(value.name, current.renames, is_in_source, is_current).value_or(value.name);
  if (const auto known = find_enum_number(stored, name)) return *known;
  const bool is_flag = is_flag_set(source);
  const std::int64_t number = intern_enum_name(stored, name, value.number, is_flag);
  for (const std::string_view added : list_names_to_intern(name, current.names, current.renames))
    intern_enum_name(stored, added, number, is_flag);
  return number;
}

CurrentNames find_current_names(const Schema& stored, ColumnRef column, const Definition& rules) {
  if (rules.value_renames.empty()) return {};
  const TableInfo* table = find_table_info(rules.schema, stored.tables[column.table].name);
  const ColumnInfo* current = find_column_info(table, stored[column].name);
  return current == nullptr ? CurrentNames() : CurrentNames{current->names, rules.value_renames};
}

/// Returns the number that `stored` has for what `number` means in `source`, if that has a name.
std::optional<std::int64_t> intern_enum_value(EnumNames& stored, const EnumNames& source,
                                              std::int64_t number, const CurrentNames& current) {
  if (stored.empty() || stored == source) return std::nullopt;
  const bool has_flags = is_flag_set(source);
  if (const auto name = find_enum_name(source, number)) {
    return intern_renamed_value(stored, source, {number, std::string(*name)}, current);
  }
  if (!has_flags || !is_valid_enum_value(source, number)) return std::nullopt;
  std::int64_t flags = 0;
  for (const EnumValue& flag : source) {
    if (std::has_single_bit(static_cast<std::uint64_t>(flag.number)) &&
        (number & flag.number) != 0) {
      flags |= intern_renamed_value(stored, source, flag, current);
    }
  }
  return flags;
}

}  // namespace

bool are_compatible(const ColumnInfo& a, const ColumnInfo& b) {
  return a.target == b.target &&
         (a.type == b.type || !a.target.empty() || (is_integer(a.type) && is_integer(b.type)) ||
          (is_float(a.type) && is_float(b.type)));
}

std::optional<std::uint64_t> convert_cell(Type from, Type to, std::uint64_t raw) {
  if (from == to) return raw;
  if (is_integer_or_boolean(from) && is_integer(to)) return convert_integer(from, to, raw);
  if (from == Type::ref || from == Type::id) {
    const auto row = find_referenced_row(from, raw);
    return row ? std::optional(make_row_reference(to, *row)) : std::nullopt;
  }
  if (from == Type::f32 && to == Type::f64) {
    return std::bit_cast<std::uint64_t>(
        double{std::bit_cast<float>(static_cast<std::uint32_t>(raw))});
  }
  if (from == Type::f64 && to == Type::f32) {
    const auto value = std::bit_cast<double>(raw);
    const auto narrow = static_cast<float>(value);
    if (double{narrow} != value && !std::isnan(value)) return std::nullopt;
    return std::bit_cast<std::uint32_t>(narrow);
  }
  if (!get_traits(from).is_number || !get_traits(to).is_number) return std::nullopt;
  return parse_cell(to, format_cell(from, raw));
}

std::string format_column_type(const ColumnInfo& column) {
  return std::string(get_type_name(column.type)) + (column.target.empty() ? "" : " into ") +
         column.target;
}

void copy_type(const ColumnInfo& source, ColumnInfo& destination) {
  destination.type = source.type;
  destination.target = source.target;
  destination.names = source.names;
}

bool try_change_type(Snapshot& state, ColumnRef column, Type type) {
  std::vector<std::uint64_t> cells = read_cells(state, column, {0, state.rows(column.table)});
  for (std::uint64_t& cell : cells) {
    const auto converted = convert_cell(state.schema()[column].type, type, cell);
    if (!converted) return false;
    cell = *converted;
  }
  state.edit_schema().tables[column.table].columns[column.column].type = type;
  state.resize(column.table, cells.size());
  for (std::size_t row = 0; row < cells.size(); ++row) state.set(column, row, cells[row]);
  return true;
}

std::optional<std::uint64_t> encode_number(Snapshot& state, ColumnRef column, Type type,
                                           std::uint64_t raw, Type preferred_type) {
  const ColumnInfo& stored = state.schema()[column];
  if (const auto converted = convert_cell(type, stored.type, raw)) return converted;
  for (const Type wider : {preferred_type, Type::i64}) {
    const auto converted = convert_cell(type, wider, raw);
    if (converted && try_change_type(state, column, wider)) return converted;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> encode_cell(Snapshot& state, ColumnRef column,
                                         const ColumnInfo& source, std::uint64_t raw,
                                         const Definition& rules) {
  EnumNames& stored_names = state.edit_schema().tables[column.table].columns[column.column].names;
  const auto number = source.names.empty()
                          ? std::nullopt
                          : intern_enum_value(stored_names, source.names, source.to_number(raw),
                                              find_current_names(state.schema(), column, rules));
  if (!number) return encode_number(state, column, source.type, raw, source.type);
  return encode_number(state, column, Type::i64, static_cast<std::uint64_t>(*number), source.type);
}

}  // namespace mka::migrate
