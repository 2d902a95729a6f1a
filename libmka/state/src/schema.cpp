#include <algorithm>
#include <format>
#include <mka/detail/state/compiler_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/names.hpp>
#include <mka/state/schema.hpp>

namespace mka {

static_assert(covers_enum(cell_type_traits));
static_assert(covers_enum(table_kind_traits));

namespace {

/// Returns the index of the column or table that has `name`, or else has it as its stable name.
template <class Info>
std::optional<std::size_t> find_by_either_name(const std::vector<Info>& infos,
                                               std::string_view name) {
  if (const auto index = find_index_by_name(infos, name); index || !name.contains('['))
    return index;
  for (std::size_t index = 0; index < infos.size(); ++index) {
    if (!infos[index].subscript_names.empty() && infos[index].get_stable_name() == name)
      return index;
  }
  return std::nullopt;
}

}  // namespace

std::string substitute_subscript_names(std::string_view path,
                                       std::span<const std::string> subscript_names) {
  std::string result;
  for (const std::string& name : subscript_names) {
    const std::size_t open = path.find('[');
    const std::size_t close = path.find(']', open);
    if (close == std::string_view::npos) break;
    result.append(path.substr(0, name.empty() ? close : open + 1)).append(name).push_back(']');
    path.remove_prefix(close + 1);
  }
  return result.append(path);
}

EnumNames normalize_names(EnumNames names, Type type) {
  const ColumnInfo column{.name = {}, .type = type};
  // A flag beyond the width of `type` must not become a name for zero.
  std::erase_if(names, [&](const EnumValue& value) {
    return type != Type::link && value.number != 0 && column.to_raw(value.number) == 0;
  });
  for (EnumValue& value : names) value.number = column.to_number(column.to_raw(value.number));
  detail::sort_enum_names(names);
  return names;
}

std::size_t TableInfo::get_key_column_count() const {
  if (kind == TableKind::described) return keys;
  if (kind != TableKind::variable) return is_keyed() ? 2 : 0;
  return variable == VariableKind::list || variable == VariableKind::map ? 2 : 1;
}

std::optional<std::size_t> TableInfo::find(std::string_view column) const {
  return find_by_either_name(columns, column);
}

std::optional<std::size_t> TableInfo::find_row_by_name(std::string_view row) const {
  const auto found = std::ranges::find(row_names, row);
  if (found == row_names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - row_names.begin());
}

std::optional<std::size_t> TableInfo::find_group_key() const {
  const auto key = std::ranges::find(columns, true, &ColumnInfo::group_key);
  if (key == columns.end()) return std::nullopt;
  return static_cast<std::size_t>(key - columns.begin());
}

std::optional<std::size_t> TableInfo::find_label_column() const {
  const auto label = std::ranges::find(columns, true, &ColumnInfo::is_label);
  if (label == columns.end()) return std::nullopt;
  return static_cast<std::size_t>(label - columns.begin());
}

bool TableInfo::is_value_column(std::size_t column) const {
  const Type type = columns[column].type;
  return (get_traits(type).is_scalar || type == Type::boolean) &&
         !get_traits(kind).is_bookkeeping && column >= get_key_column_count();
}

std::optional<std::size_t> Schema::find(std::string_view table) const {
  return find_by_either_name(tables, table);
}

std::optional<std::size_t> Schema::find_companion(std::size_t table, TableKind kind) const {
  for (std::size_t other = 0; other < tables.size(); ++other) {
    if (tables[other].kind == kind && tables[other].owner == tables[table].name) return other;
  }
  return std::nullopt;
}

std::size_t Schema::table_named(std::string_view table) const {
  if (const auto found = find(table)) return *found;
  throw Error(ErrorKind::usage, std::format("there is no table '{}'", table),
              "The tables are: " + format_name_list(tables));
}

ColumnRef Schema::column_named(std::string_view table, std::string_view column) const {
  const std::size_t index = table_named(table);
  if (const auto found = tables[index].find(column)) return {index, *found};
  throw Error(ErrorKind::usage, std::format("table '{}' has no column '{}'", table, column),
              "Its columns are: " + format_name_list(tables[index].columns));
}

std::string Schema::format_column_name(ColumnRef column_ref) const {
  return tables[column_ref.table].get_stable_name() + "." + (*this)[column_ref].get_stable_name();
}

std::vector<ColumnRef> list_column_refs(const Schema& schema) {
  std::vector<ColumnRef> columns;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    for (std::size_t column = 0; column < schema.tables[table].columns.size(); ++column)
      columns.push_back({table, column});
  }
  return columns;
}

bool is_attached_schema(const Schema& schema) {
  return std::ranges::contains(schema.tables, TableKind::described, &TableInfo::kind);
}

std::string format_variable_table_name(std::string_view owner, std::string_view variable) {
  return std::format("{}@{}", owner.empty() ? "world" : owner, variable);
}

std::string format_timer_table_name(std::string_view timer) {
  return std::format("timers@{}", timer);
}

bool is_valid_name(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
  };
  return !name.empty() && name.size() <= max_name_bytes && !is_digit(name[0]) &&
         std::ranges::all_of(name, is_allowed);
}

bool is_valid_path(std::string_view name) {
  if (name.empty()) return false;
  std::string flattened(name);
  std::replace_if(
      flattened.begin() + 1, flattened.end(),
      [](char c) { return c == '.' || c == '[' || c == ']'; }, '_');
  return is_valid_name(flattened);
}

}  // namespace mka
