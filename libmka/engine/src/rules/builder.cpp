#include <format>
#include <mka/detail/rules_builder.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <utility>

#include <mka/internal/table_shapes.hpp>
#include "rules/chains.hpp"
#include "rules/planner.hpp"

namespace mka {
namespace {

void append_table(Rules& rules, TableInfo info, TableOptions options = {}) {
  rules.schema.tables.push_back(std::move(info));
  rules.table_options.push_back(std::move(options));
}

/// Expands each `Per` array of `table` to one column for each row of its index table.
void expand_arrays(const Rules& rules, TableInfo& table) {
  std::vector<ColumnInfo> columns;
  for (const ColumnInfo& column : table.columns) {
    if (column.index_table.empty()) {
      columns.push_back(column);
      continue;
    }
    const auto earlier = rules.schema.find(column.index_table);
    const TableInfo& index = earlier ? rules.schema.tables[*earlier] : table;
    if (index.name != column.index_table || index.row_names.empty()) {
      throw make_declaration_error(
          rules, std::format("'{}.{}' has an element for each row of '{}', so that table must be "
                             "declared first, with row names",
                             table.name, column.name, column.index_table));
    }
    // A table with more than `max_columns` is rejected later, so the expansion stops there.
    for (std::size_t row = 0; row < index.row_names.size() && row <= max_columns; ++row) {
      columns.push_back(column);
      columns.back().name = format_element_name(column.name, index.row_names[row]);
    }
  }
  table.columns = std::move(columns);
}

/// Replaces each array requirement by that of the array's first column, which links to the others.
/// The other columns' requirements are appended, so that they affect the schedule without changing
/// the index of any parameter's binding.
void expand_array_requirements(const Schema& schema, Routine& routine) {
  for (std::size_t index = 0; index < routine.requirements.size(); ++index) {
    AccessRequirement requirement = routine.requirements[index];
    const auto table = requirement.is_array ? schema.find(requirement.table) : std::nullopt;
    if (!table) continue;
    const auto elements = find_array_columns(schema.tables[*table], requirement.name);
    requirement.is_array = false;
    for (const std::size_t column : elements) {
      requirement.name = schema[{*table, column}].name;
      (column == elements[0] ? routine.requirements[index] : routine.requirements.emplace_back()) =
          requirement;
    }
  }
}

void add_engine_tables(Rules& rules) {
  for (std::size_t table = 0, declared_count = rules.schema.tables.size(); table < declared_count;
       ++table) {
    const TableInfo info = rules.schema.tables[table];
    const TableOptions options = rules.table_options[table];
    if (info.kind != TableKind::dynamic) continue;
    append_table(rules, make_slots_table(info.name), {options.rows});
    append_table(rules, make_free_slots_table(info.name), {options.rows});
    if (options.archive) append_table(rules, make_archive_table(info), {options.rows});
  }
  for (const Routine& routine : rules.routines) {
    if (routine.role == Role::timer) append_table(rules, make_timer_table(routine.record));
    if (routine.role == Role::command) rules.schema.commands.push_back(routine.record);
  }
  append_table(rules, make_clock_table());
  append_table(rules, make_text_pool_table());
}

std::optional<std::string> find_option_error(const Rules& rules) {
  const Schema& schema = rules.schema;
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    const TableInfo& info = schema.tables[table];
    const TableOptions& options = rules.table_options[table];
    if (options.rows > max_rows)
      return std::format("table '{}' has more than {} rows", info.name, max_rows);
    if (!info.row_names.empty() && info.row_names.size() != options.rows) {
      return std::format("table '{}' has {} row names, but {} rows", info.name,
                         info.row_names.size(), options.rows);
    }
    if (info.kind == TableKind::fixed && (options.rows == 0 || options.archive)) {
      return std::format(
          "table '{}' is fixed, so it requires row names or a row count, and cannot have an "
          "archive",
          info.name);
    }
    for (std::size_t end = 0; options.frozen && end < 2; ++end) {
      if (info.kind != TableKind::relation ||
          schema.tables[schema.table_named(info.columns[end].target)].kind != TableKind::fixed) {
        return std::format("'{}' is frozen, so it must be a relation between fixed tables",
                           info.name);
      }
    }
  }
  if (!rules.calendar.is_valid()) return "the start date or the step length is out of range";
  return std::nullopt;
}

}  // namespace

RulesBuilder::RulesBuilder(std::string game, Settings overrides)
    : DefinitionBuilder(std::move(overrides)) {
  rules_.identity.game = std::move(game);
  rules_.identity.build = format_engine_build();
  rules_.calendar.start = Date::of(1, 1, 1);
}

void RulesBuilder::calendar(Date start, StepLength step_length) {
  rules_.calendar = {start, step_length};
}
void RulesBuilder::add_table(TableInfo info, TableOptions options) {
  if (info.kind == TableKind::dynamic)
    info.columns.insert(info.columns.begin(), make_id_column(info.name));
  if (!options.names.empty()) info.row_names = std::exchange(options.names, {});
  if (options.rows == 0) options.rows = info.row_names.size();
  expand_arrays(rules_, info);
  append_table(rules_, std::move(info), std::move(options));
}

std::uint32_t RulesBuilder::get_declared_row(std::string_view table, std::string_view name) const {
  const auto row = rules_.schema.tables[rules_.schema.table_named(table)].find_row_by_name(name);
  if (row) return static_cast<std::uint32_t>(*row);
  throw make_declaration_error(rules_, std::format("table '{}' has no row '{}'", table, name));
}

void RulesBuilder::set_value_names(std::string_view table, std::string_view column,
                                   const EnumNames& names) {
  bool is_found = false;
  for (ColumnInfo& info : rules_.schema.tables[rules_.schema.table_named(table)].columns) {
    if (get_array_prefix(info.name) != column || !is_integer(info.type)) continue;
    info.names = normalize_names(names, info.type);
    is_found = true;
  }
  if (is_found && !names.empty()) return;
  throw make_declaration_error(
      rules_,
      std::format("name_values needs a declared integer column '{}.{}' and an enum that has names",
                  table, column));
}

void RulesBuilder::set_index_names(std::string_view table, std::string_view column,
                                   const EnumNames& names) {
  TableInfo& info = rules_.schema.tables[rules_.schema.table_named(table)];
  std::int64_t index = 0;
  for (const std::size_t element : find_array_columns(info, column))
    info.columns[element].subscript_names = {
        std::string(find_enum_name(names, index++).value_or(""))};
  if (index > 0 && !names.empty()) return;
  throw make_declaration_error(
      rules_,
      std::format("name_indices needs a declared array column '{}.{}' and an enum that has names",
                  table, column));
}

void RulesBuilder::add_column(std::string_view table, ColumnInfo info) {
  rules_.schema.tables[rules_.schema.table_named(table)].columns.push_back(std::move(info));
}

void RulesBuilder::add_relation(std::string name, std::string from, std::string to,
                                ColumnInfo value, bool is_frozen) {
  append_table(
      rules_,
      make_relation_table(std::move(name), std::move(from), std::move(to), std::move(value)),
      {.frozen = is_frozen});
}

void RulesBuilder::add_variable(const std::string& owner, const std::string& name,
                                VariableKind kind, ColumnInfo key, ColumnInfo value,
                                const std::string& mod) {
  append_table(rules_, make_variable_table(owner, name, kind, std::move(key), std::move(value)));
  rules_.schema.tables.back().mod = mod;
}

void RulesBuilder::add_routine(Routine routine) { rules_.routines.push_back(std::move(routine)); }
void RulesBuilder::add_mod(ModInfo mod) { rules_.identity.mods.push_back(std::move(mod)); }

std::shared_ptr<const Rules> RulesBuilder::finish() && {
  add_engine_tables(rules_);
  auto error = find_validation_error(rules_.schema);
  if (!error) error = find_option_error(rules_);
  if (error) throw make_declaration_error(rules_, *error);
  for (Routine& routine : rules_.routines) expand_array_requirements(rules_.schema, routine);
  rules_.plan = make_plan(rules_);
  rules_.chains = find_chains(rules_, rules_.plan);
  for (std::size_t index = 0; index < rules_.routines.size(); ++index) {
    const Routine& routine = rules_.routines[index];
    rules_.routine_infos.push_back({routine.name, routine.role, routine.every, routine.point,
                                    rules_.plan.access_sets[index], routine.source});
  }
  return std::make_shared<const Rules>(std::move(rules_));
}

}  // namespace mka
