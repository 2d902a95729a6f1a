#include <algorithm>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/table_shapes.hpp>
#include <mka/state/schema.hpp>
#include <unordered_map>
#include <unordered_set>

namespace mka {
namespace {

using Cause = std::optional<std::string>;

constexpr std::string_view name_rule =
    "needs a name of ASCII letters, digits and '_' that doesn't start with a digit";

std::string_view get_name_suffix(std::string_view name) { return name.substr(name.find('@') + 1); }

bool has_known_enumerators(const ColumnInfo& column) {
  return is_enumerator(column.type) && is_enumerator(column.on_delete) &&
         is_enumerator(column.unnamed) && is_enumerator(column.write_limit);
}

bool is_valid_table_name(const TableInfo& table) {
  const std::string_view name = table.name;
  if (table.kind == TableKind::described) {
    if (table.owner.empty()) return is_valid_path(name);
    return name.starts_with(table.owner + "@") &&
           is_valid_path(name.substr(table.owner.size() + 1));
  }
  if (table.is_entity_table() || table.kind == TableKind::relation) {
    return is_valid_name(name) && name != "world" && name != "timers";
  }
  return is_valid_name(name.substr(0, name.find('@'))) && is_valid_name(get_name_suffix(name));
}

bool are_valid_value_names(const EnumNames& names) {
  return names.size() <= max_enum_values &&
         std::ranges::all_of(names, is_valid_name, &EnumValue::name) &&
         std::ranges::adjacent_find(names, std::greater_equal(), &EnumValue::number) == names.end();
}

bool are_valid_subscript_names(const std::vector<std::string>& names) {
  return std::ranges::all_of(
      names, [](const std::string& name) { return name.empty() || is_valid_name(name); });
}

bool has_valid_names(const ColumnInfo& column) {
  const bool can_have_names =
      is_integer(column.type) || (column.type == Type::link && column.target.empty());
  const auto is_in_range = [&](const EnumValue& value) {
    return can_have_names && column.to_number(column.to_raw(value.number)) == value.number;
  };
  return are_valid_value_names(column.names) && std::ranges::all_of(column.names, is_in_range) &&
         are_valid_subscript_names(column.subscript_names);
}

bool has_valid_dimensions(const TableInfo& table) {
  std::uint64_t element_count = 1;
  for (const Dimension& dimension : table.dimensions) {
    element_count *= std::max<std::uint32_t>(dimension.length, 1);
    if (element_count > max_rows || !are_valid_value_names(dimension.names)) return false;
    if (dimension.length == 0 && &dimension != &table.dimensions.front()) return false;
  }
  return table.dimensions.empty() ||
         (table.kind == TableKind::described && table.dimensions.size() <= 32);
}

/// Returns whether `name` is an identifier, optionally followed by an element name in brackets.
bool is_valid_column_name(std::string_view name) {
  return is_valid_name(get_array_prefix(name)) && is_valid_path(name) &&
         get_element_subscript(name).find_first_of(".[]") == std::string_view::npos;
}

Cause check_row_names(const TableInfo& table) {
  if (table.row_names.empty()) return std::nullopt;
  if (table.kind != TableKind::fixed || table.row_names.size() > max_named_rows) {
    return std::format("table '{}' has row names, so it must be fixed, with up to {} rows",
                       table.name, max_named_rows);
  }
  std::unordered_set<std::string_view> names(table.row_names.size());
  for (const std::string& name : table.row_names) {
    if (!is_valid_name(name) || name == "null") {
      return std::format("row '{}' of '{}' {}, other than 'null'", name, table.name, name_rule);
    }
    if (!names.insert(name).second) {
      return std::format("table '{}' has two rows named '{}'", table.name, name);
    }
  }
  return std::nullopt;
}

class SchemaValidator {
 public:
  explicit SchemaValidator(const Schema& schema) : schema_(schema) {}

  Cause validate() {
    if (schema_.tables.size() > max_tables || schema_.commands.size() > max_tables) {
      return std::format("there are more than {} tables or commands", max_tables);
    }
    for (const TableInfo& table : schema_.tables) {
      if (!is_enumerator(table.kind) || !is_enumerator(table.variable))
        return std::format("table '{}' is of an unknown kind", table.name);
      if (!is_valid_table_name(table)) {
        return std::format("table '{}' {}, other than 'world' and 'timers'", table.name, name_rule);
      }
      if (!tables_.emplace(table.name, &table).second) {
        return std::format("table '{}' is declared twice", table.name);
      }
    }
    if (!(has_table(make_clock_table()) && has_table(make_text_pool_table())) &&
        !has_table(make_tick_clock_table()))
      return "the clock table or the text table is missing";
    for (const TableInfo& table : schema_.tables) {
      if (auto cause = check_table(table)) return cause;
    }
    return check_commands();
  }

 private:
  const TableInfo* find_table(std::string_view name) const {
    const auto found = tables_.find(name);
    return found == tables_.end() ? nullptr : found->second;
  }

  bool has_table(const TableInfo& expected) const {
    const TableInfo* table = find_table(expected.name);
    return table != nullptr && *table == expected;
  }

  /// The kind of container of a column, which determines its allowed names and types.
  enum class ColumnContext : std::uint8_t { engine_table, described_table, command };

  Cause check_described_column(const ColumnInfo& column) const {
    const Type type = column.type;
    if (!get_traits(type).is_described_type)
      return std::format("has the type {}, which only engine tables support", get_type_name(type));
    if (is_pooled(type) && !has_table(make_string_pool_table()))
      return "holds strings, but the string table is missing";
    if (column.group_key || column.local)
      return "cannot be a group key or local in a described table";
    if (column.target.empty()) return std::nullopt;
    if (type != Type::link) return "has a target but is not a pointer";
    const TableInfo* target = find_table(column.target);
    if (target != nullptr && target->kind == TableKind::described && target->keys <= 1) return {};
    return std::format("points into '{}', which is not a described table with at most one key",
                       column.target);
  }

  Cause check_column(const ColumnInfo& column, ColumnContext context) const {
    if (!(context == ColumnContext::engine_table ? is_valid_column_name
                                                 : is_valid_path)(column.name))
      return std::string(name_rule);
    if (!has_known_enumerators(column))
      return "has an unknown type or delete rule, or another unknown attribute";
    if (column.type != Type::id && column.on_delete != OnDelete::keep) {
      return "has a delete rule but holds no ids";
    }
    if (!column.index_table.empty()) {
      const TableInfo* index = find_table(column.index_table);
      if (index == nullptr || index->row_names.empty() ||
          get_element_subscript(column.name).empty()) {
        return "is not an element of an array over a table with row names";
      }
    }
    if (!has_valid_names(column)) return "has malformed value names";
    if (column.items != 0 && (context != ColumnContext::command || is_pooled(column.type) ||
                              (column.items > max_command_bytes / get_cell_width(column.type) &&
                               column.items != any_length))) {
      return std::format("can be a list or array only in a command, of up to {} bytes of cells",
                         max_command_bytes);
    }
    if (context == ColumnContext::described_table) return check_described_column(column);
    if (context == ColumnContext::command ? column.type == Type::link
                                          : !get_traits(column.type).is_engine_type) {
      return std::format("cannot have the type {}", get_type_name(column.type));
    }
    if (column.type == Type::text && !has_table(make_text_pool_table()))
      return "holds text, but the text table is missing";
    if (column.type != Type::id && column.type != Type::ref) {
      if (column.group_key) return "is a group key, so it must be a reference or an id";
      return column.target.empty() ? Cause{} : "has a target but is not a reference";
    }
    const TableInfo* target = find_table(column.target);
    if (target == nullptr || !target->is_entity_table()) {
      return std::format("points into '{}', which is not a declared entity table", column.target);
    }
    if (column.type == Type::ref && target->kind != TableKind::fixed) {
      return std::format("points into the dynamic table '{}', so it must hold ids", column.target);
    }
    if (column.group_key && column.type == Type::id && column.on_delete == OnDelete::keep) {
      return "is a group key, so its delete rule must be clear or cascade";
    }
    return std::nullopt;
  }

  Cause check_columns(const std::string& owner, const std::vector<ColumnInfo>& columns,
                      ColumnContext context) const {
    std::unordered_set<std::string_view> names;
    for (const ColumnInfo& column : columns) {
      Cause cause =
          names.insert(column.name).second ? check_column(column, context) : "is declared twice";
      if (cause) return std::format("'{}.{}' {}", owner, column.name, *cause);
    }
    for (const ColumnInfo& column : columns) {
      const std::string_view array = get_array_prefix(column.name);
      if (context != ColumnContext::engine_table || array == column.name || !names.contains(array))
        continue;
      return std::format("'{}.{}' is declared twice, once as an array", owner, array);
    }
    return std::nullopt;
  }

  Cause check_entities(const TableInfo& table) const {
    if (std::ranges::count(table.columns, true, &ColumnInfo::group_key) > 1) {
      return std::format("table '{}' has two group keys", table.name);
    }
    for (const ColumnInfo& column : table.columns) {
      const bool is_constrained = column.type == Type::ref || column.type == Type::text ||
                                  column.on_delete != OnDelete::keep;
      if (column.local && is_constrained) {
        return std::format(
            "'{}.{}' is local, so it cannot be a reference or text, or have a "
            "delete rule",
            table.name, column.name);
      }
      const bool moves_rows =
          column.on_delete == OnDelete::cascade || (column.group_key && column.type == Type::id);
      if (table.kind == TableKind::fixed && moves_rows) {
        return std::format("'{}.{}' would delete or move rows of a fixed table", table.name,
                           column.name);
      }
    }
    return std::nullopt;
  }

  bool has_variable_shape(const TableInfo& table) const {
    if (table.variable == VariableKind::none) return false;
    const auto& columns = table.columns;
    TableInfo expected =
        make_variable_table(table.owner, std::string(get_name_suffix(table.name)), table.variable,
                            columns[columns.size() / 2], columns.back());
    expected.mod = table.mod;
    return table == expected;
  }

  static bool is_nested_list(const TableInfo& list, const TableInfo* owner) {
    return owner != nullptr && owner->kind == TableKind::described &&
           list.keys == std::max<std::size_t>(owner->keys, 1) + 1;
  }

  bool has_expected_shape(const TableInfo& table) const {
    if (table.keys != 0 && table.kind != TableKind::described) return false;
    const auto& columns = table.columns;
    const TableInfo* owner = find_table(table.owner);
    const bool has_dynamic_owner = owner != nullptr && owner->kind == TableKind::dynamic;
    switch (table.kind) {
      case TableKind::fixed:
        return table.owner.empty();
      case TableKind::dynamic:
        return table.owner.empty() && columns[0] == make_id_column(table.name) &&
               has_table(make_slots_table(table.name)) &&
               has_table(make_free_slots_table(table.name));
      case TableKind::slots:
        return has_dynamic_owner && table == make_slots_table(table.owner);
      case TableKind::free_slots:
        return has_dynamic_owner && table == make_free_slots_table(table.owner);
      case TableKind::archive:
        return has_dynamic_owner && table == make_archive_table(*owner);
      case TableKind::clock:
        return table.name == clock_table;
      case TableKind::text:
        return table == make_text_pool_table();
      case TableKind::strings:
        return table == make_string_pool_table();
      case TableKind::described:
        return table.keys <= std::min(max_keys, columns.size()) &&
               (table.owner.empty() ? table.keys <= 1 : is_nested_list(table, owner));
      case TableKind::relation:
        return columns.size() == 3 && table == make_relation_table(table.name, columns[0].target,
                                                                   columns[1].target, columns[2]);
      case TableKind::variable:
        return has_variable_shape(table);
      case TableKind::timer:
        return columns.size() >= 2 && columns.size() <= 2 + max_fields &&
               table == make_timer_table({std::string(get_name_suffix(table.name)),
                                          {columns.begin() + 2, columns.end()}});
    }
    return false;
  }

  Cause check_table(const TableInfo& table) const {
    if (table.columns.empty() || table.columns.size() > max_columns) {
      return std::format("table '{}' must have 1 to {} columns, counting each element of an array",
                         table.name, max_columns);
    }
    if (auto cause = check_row_names(table)) return cause;
    if (!has_valid_dimensions(table) || !are_valid_subscript_names(table.subscript_names))
      return std::format("table '{}' has malformed dimensions or index names", table.name);
    if (auto cause =
            check_columns(table.name, table.columns,
                          table.kind == TableKind::described ? ColumnContext::described_table
                                                             : ColumnContext::engine_table))
      return cause;
    if (!has_expected_shape(table)) {
      return std::format("table '{}' lacks the columns or companions of its kind", table.name);
    }
    return table.is_entity_table() ? check_entities(table) : std::nullopt;
  }

  Cause check_commands() const {
    std::unordered_set<std::string_view> names;
    for (const auto& [name, fields] : schema_.commands) {
      if (!is_valid_name(name)) return std::format("command '{}' {}", name, name_rule);
      if (!names.insert(name).second) return std::format("command '{}' has two handlers", name);
      if (fields.size() > max_command_fields) {
        return std::format("command '{}' can have up to {} fields", name, max_command_fields);
      }
      if (std::ranges::contains(fields, Type::text, &ColumnInfo::type)) {
        return std::format("command '{}' can hold a std::string, but no Text", name);
      }
      if (auto cause = check_columns(name, fields, ColumnContext::command)) return cause;
    }
    return std::nullopt;
  }

  const Schema& schema_;
  std::unordered_map<std::string_view, const TableInfo*> tables_;
};

}  // namespace

std::optional<std::string> find_validation_error(const Schema& schema) {
  return SchemaValidator(schema).validate();
}

}  // namespace mka
