#include "migration/cell_codec.hpp"

#include <algorithm>
#include <bit>
#include <format>
#include <mka/detail/attach/layout.hpp>
#include <mka/internal/api_spelling.hpp>
#include <ranges>
#include <utility>
#include <vector>

#include "migration/row_tree.hpp"

namespace mka::attached {
namespace {

std::vector<std::string_view> split_flag_names(std::string_view text) {
  std::vector<std::string_view> names;
  while (!text.empty()) {
    names.push_back(text.substr(0, text.find('|')));
    text.remove_prefix(std::min(text.size(), names.back().size() + 1));
  }
  return names;
}

double cell_to_double(Type type, std::uint64_t raw) {
  if (type == Type::f64) return std::bit_cast<double>(raw);
  if (type == Type::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
  if (!is_signed(type)) return static_cast<double>(raw);
  return static_cast<double>(sign_extend(type, raw)) / (type == Type::fixed ? 65'536 : 1);
}

/// Returns a number that neither the names nor the cells of `column` use.
std::int64_t find_unused_number(const Snapshot& state, ColumnRef column, bool is_flag) {
  const ColumnInfo& info = state.schema()[column];
  auto used_numbers =
      info.names | std::views::transform(&EnumValue::number) | std::ranges::to<std::vector>();
  for (std::size_t row = 0; row < state.rows(column.table); ++row)
    used_numbers.push_back(info.to_number(state.get(column, row)));
  if (is_flag) {
    std::uint64_t used_bits = 0;
    for (const std::int64_t number : used_numbers) used_bits |= static_cast<std::uint64_t>(number);
    if (~used_bits != 0) return static_cast<std::int64_t>(~used_bits & (used_bits + 1));
  }
  std::ranges::sort(used_numbers);
  std::int64_t unused_number = 0;
  for (const std::int64_t number : used_numbers) unused_number += number == unused_number ? 1 : 0;
  return unused_number;
}

/// A fraction is never truncated to an integer.
bool is_number_convertible(Type from, Type to) {
  if (is_float(to)) return is_integer_or_boolean(from) || is_float(from) || from == Type::fixed;
  return from == to || (is_integer_or_boolean(from) && is_integer_or_boolean(to));
}

/// Returns `raw` as type `to`, rounded if that is a float, or nothing if it is out of range.
std::optional<std::uint64_t> convert_number(Type from, Type to, std::uint64_t raw) {
  if (from == to) return raw;
  if (to == Type::f64) return std::bit_cast<std::uint64_t>(cell_to_double(from, raw));
  if (to == Type::f32)
    return std::bit_cast<std::uint32_t>(static_cast<float>(cell_to_double(from, raw)));
  return convert_integer(from, to, raw);
}

/// Changes an integer `column` to `i64`, and returns whether that gave it a wider range.
bool widen_column(Snapshot& state, ColumnRef column) {
  ColumnInfo info = state.schema()[column];
  if (!is_integer_or_boolean(info.type) || get_cell_width(info.type) == 8) return false;
  std::vector<std::uint64_t> cells = read_cells(state, column, {0, state.rows(column.table)});
  for (std::uint64_t& cell : cells) cell = static_cast<std::uint64_t>(info.to_number(cell));
  info.type = Type::i64;
  replace_column(state, column, std::move(info), cells);
  return true;
}

/// Returns `text`, a name or "a|b" from `stored`, with each name that `current` has for it.
std::string apply_value_renames(std::string_view text, const EnumNames& stored,
                                const EnumNames& current, std::span<const ValueRename> renames) {
  const auto is_stored = [&](std::string_view name) {
    return find_enum_number(stored, name).has_value();
  };
  const auto is_current = [&](std::string_view name) {
    return find_enum_number(current, name).has_value();
  };
  std::string renamed_text;
  for (const std::string_view name : split_flag_names(text)) {
    renamed_text.append(renamed_text.empty() ? "" : "|");
    renamed_text.append(find_current_name(name, renames, is_stored, is_current).value_or(name));
  }
  return renamed_text;
}

/// Returns the number for `text`, or nothing if `names` lack one of its names.
std::optional<std::int64_t> find_stored_number(const EnumNames& names, std::string_view text) {
  std::int64_t combined = 0;
  for (const std::string_view name : split_flag_names(text)) {
    const auto number = find_enum_number(names, name);
    if (!number) return std::nullopt;
    combined |= *number;
  }
  return combined;
}

/// Gives `column` an unused number for each name in `text` that it lacks: a bit if `is_flag`.
void add_stored_names(Snapshot& state, ColumnRef column, std::string_view text, bool is_flag) {
  for (const std::string_view name : split_flag_names(text)) {
    if (find_enum_number(state.schema()[column].names, name)) continue;
    if (!is_valid_name(name)) {
      layout::throw_usage_error(std::format("'{}' is not a valid name for a value of {}", name,
                                            state.schema().format_column_name(column)));
    }
    const std::int64_t number = find_unused_number(state, column, is_flag);
    ColumnInfo& info = state.edit_schema().tables[column.table].columns[column.column];
    if (info.to_number(info.to_raw(number)) != number) widen_column(state, column);
    info.names.insert(std::ranges::lower_bound(info.names, number, {}, &EnumValue::number),
                      {number, std::string(name)});
  }
}

}  // namespace

void CellCodec::throw_column_error(const ColumnInfo& column, std::string_view cause,
                                   const std::string& next_step) const {
  layout::throw_usage_error(
      std::format("{}.{} {}", table_.get_stable_name(), column.get_stable_name(), cause),
      next_step);
}

const EnumNames& CellCodec::get_caller_names(const ValueType& type) const {
  return type.names.empty() && current_names_ != nullptr ? *current_names_ : type.names;
}

bool CellCodec::needs_translation(const ColumnInfo& column, const ValueType& type) const {
  if (column.names.empty() || !is_integer_or_boolean(type.type)) return false;
  const EnumNames& caller_names = get_caller_names(type);
  if (!caller_names.empty()) return caller_names != column.names;
  // An enum with one name is a typed integer with a sentinel.
  if (column.names.size() == 1) return false;
  throw_column_error(column, "is an enum in the save only, so its numbers have no meaning now",
                     "Read and write its names, as strings");
}

void CellCodec::require_stable_number(const ColumnInfo& column, const ValueType& type,
                                      std::int64_t number) const {
  const EnumNames& caller_names = get_caller_names(type);
  if (number == 0 && is_flag_set(column.names) && is_flag_set(caller_names)) return;
  if (is_renumbered(column.names, caller_names, game_.value_renames))
    throw_column_error(column,
                       std::format("has no name for {}, and its enum was renumbered", number));
}

void CellCodec::require_convertible(const ColumnInfo& column, Type from, Type to) const {
  if (is_number_convertible(from, to) || (is_pooled(from) && is_pooled(to))) return;
  if (is_pooled(from) && !column.names.empty()) return;
  const bool is_numbered =
      is_integer(column.type) || (column.type == Type::link && column.target.empty());
  throw_column_error(
      column,
      std::format("cannot be converted from {} to {}", get_type_name(from), get_type_name(to)),
      is_numbered && (is_pooled(from) || is_pooled(to))
          ? "The save has no names for it: call " +
                format_api_call(game_, ApiCall::declare_former_names, table_.name, column.name)
          : "Use the type that it has in the save, or change that with " +
                format_api_call(game_, ApiCall::convert_column));
}

std::string CellCodec::get_stored_name(const ColumnInfo& column, std::uint64_t raw,
                                       const ValueType& type) const {
  if (const auto name = format_enum_value(column.names, column.to_number(raw)))
    return apply_value_renames(*name, column.names, get_caller_names(type), game_.value_renames);
  if (raw == 0 && (column.type == Type::link || is_flag_set(column.names))) return {};
  throw_column_error(column, std::format("has no name for {}", column.to_number(raw)),
                     "Read it as a number");
}

layout::Datum CellCodec::decode(const ColumnInfo& column, std::uint64_t raw,
                                const ValueType& type) const {
  if (is_pooled(type.type) && !column.names.empty()) {
    raw = strings_.add(get_stored_name(column, raw, type));
  } else {
    require_convertible(column, column.type, type.type);
  }
  if (is_pooled(type.type)) return {raw, strings_.find(raw).value_or("")};

  Type raw_type = column.type;
  if (needs_translation(column, type)) {
    if (format_enum_value(column.names, column.to_number(raw))) {
      const std::string name = get_stored_name(column, raw, type);
      const auto number = parse_enum_value(get_caller_names(type), name);
      if (!number)
        throw_column_error(column, std::format("is {}, which its enum no longer has", name),
                           "Read it as a string");
      raw = static_cast<std::uint64_t>(*number);
      raw_type = Type::i64;
    } else {
      require_stable_number(column, type, column.to_number(raw));
    }
  }
  // Names use the column's signedness, so an unsigned value with its top bit set may be negative.
  if (!type.names.empty() && raw_type != column.type) return {raw & get_cell_mask(type.type)};
  if (const auto converted = convert_number(raw_type, type.type, raw)) return {*converted};
  throw_column_error(column,
                     std::format("is {}, which is out of the range of {}",
                                 format_cell(raw_type, raw), get_type_name(type.type)),
                     "Read it as a wider type");
}

std::optional<std::string> CellCodec::get_written_name(const ColumnInfo& column,
                                                       const ValueType& type,
                                                       const layout::Datum& value) const {
  require_convertible(column, type.type, column.type);
  if (is_pooled(type.type) && !column.names.empty()) {
    const bool can_be_empty = column.type == Type::link || is_flag_set(column.names);
    if (value.contents.empty() && !can_be_empty)
      throw_column_error(column, "has no value with an empty name");
    return std::string(value.contents);
  }
  if (!needs_translation(column, type)) return std::nullopt;
  const std::int64_t number = layout::cell_to_integer(type.type, value.raw);
  auto name = format_enum_value(get_caller_names(type), number);
  if (!name) require_stable_number(column, type, number);
  return name;
}

std::optional<std::int64_t> CellCodec::find_number(const ColumnInfo& column, const ValueType& type,
                                                   const layout::Datum& value) const {
  if (const auto name = get_written_name(column, type, value))
    return find_stored_number(column.names, *name);
  if (is_pooled(type.type)) return column.to_number(StringPool::compute_cell(value.contents));
  const auto raw = convert_number(type.type, column.type, value.raw);
  return raw ? std::optional(column.to_number(*raw)) : std::nullopt;
}

std::uint64_t CellCodec::encode(Snapshot& state, ColumnRef column, const ValueType& type,
                                const layout::Datum& value) const {
  const ColumnInfo& info = state.schema()[column];
  if (const auto name = get_written_name(info, type, value)) {
    if (name->empty()) return 0;
    const bool is_combination = name->contains('|');
    const bool is_flag = info.type != Type::link && is_flag_set(info.names) &&
                         (is_combination || is_flag_set(get_caller_names(type)));
    if (is_combination && !is_flag)
      throw_column_error(info, std::format("has no flags to combine as {}", *name));
    for (const std::string_view flag_name : split_flag_names(*name)) {
      if (find_enum_number(info.names, flag_name)) continue;
      for (const auto added :
           list_names_to_intern(flag_name, get_caller_names(type), game_.value_renames))
        add_stored_names(state, column, added, is_flag);
    }
    return info.to_raw(find_stored_number(info.names, *name).value_or(0));
  }
  if (is_pooled(type.type)) return strings_.add(value.contents);
  auto raw = convert_number(type.type, info.type, value.raw);
  if (!raw && widen_column(state, column)) raw = convert_number(type.type, info.type, value.raw);
  if (raw) return *raw;
  throw_column_error(info,
                     std::format("is of type {}, which cannot hold {}", get_type_name(info.type),
                                 format_cell(type.type, value.raw)),
                     "Change its type with " + format_api_call(game_, ApiCall::convert_column));
}

}  // namespace mka::attached
