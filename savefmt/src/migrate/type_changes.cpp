#include "migrate/type_changes.hpp"

#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>

#include "migrate/cell_conversion.hpp"

namespace mka::migrate {
namespace {

/// No valid name starts with this character.
std::string get_staging_name(const std::string& name) { return "#" + name; }

[[noreturn]] void throw_unconverted_error(const Snapshot& state, std::size_t table, std::size_t row,
                                          const std::string& name) {
  const bool is_archive = state.schema().tables[table].kind == TableKind::archive;
  throw Error(
      ErrorKind::game,
      std::format("it changes the type of {}, but does not convert {}. Write the new value {}",
                  name, format_row_identity(state, table, read_row_identity(state, table, row)),
                  is_archive ? "for each id of all_archived too" : "for every entity"));
}

}  // namespace

std::optional<ColumnRef> TypeChanges::find_staging_column(ColumnRef column) const {
  const auto found =
      state_.schema().tables[column.table].find(get_staging_name(state_.schema()[column].name));
  return found ? std::optional(ColumnRef{column.table, *found}) : std::nullopt;
}

std::optional<std::size_t> TypeChanges::find_staging_table(std::size_t table) const {
  return state_.schema().find(get_staging_name(state_.schema().tables[table].name));
}

ColumnRef TypeChanges::stage_column(ColumnRef column, const ColumnInfo& type) {
  if (const auto staging = find_staging_column(column)) return *staging;
  const std::string array_name(get_array_prefix(state_.schema()[column].name));
  const TableInfo& written_table = state_.schema().tables[column.table];
  const std::size_t owner = written_table.kind == TableKind::archive
                                ? state_.schema().table_named(written_table.owner)
                                : column.table;
  // All elements of an array change together, and so does the archive.
  for (const auto table :
       {std::optional(owner), state_.schema().find_companion(owner, TableKind::archive)}) {
    if (!table) continue;
    const TableInfo info = state_.schema().tables[*table];
    for (ColumnInfo staging : info.columns) {
      if (get_array_prefix(staging.name) != array_name || are_compatible(staging, type)) continue;
      if (!converted_.try_emplace({info.name, staging.name}).second) continue;
      staging.name = get_staging_name(staging.name);
      copy_type(type, staging);
      staging.on_delete = info.is_entity_table() ? type.on_delete : OnDelete::keep;
      staging.group_key = info.is_entity_table() && type.group_key;
      state_.add_column(*table, std::move(staging));
    }
  }
  return find_staging_column(column).value();
}

std::size_t TypeChanges::stage_table(std::size_t table, const ColumnInfo* key,
                                     const ColumnInfo* value) {
  if (const auto staging = find_staging_table(table)) return *staging;
  TableInfo staging = state_.schema().tables[table];
  converted_.try_emplace({staging.name, {}});
  staging.name = get_staging_name(staging.name);
  if (key != nullptr) copy_type(*key, staging.columns[1]);
  if (value != nullptr) copy_type(*value, staging.columns.back());
  return state_.add_table(std::move(staging));
}

void TypeChanges::record_conversion(const CellKey& cell, std::uint64_t id) {
  const auto found = converted_.find({cell.table, cell.column});
  if (found != converted_.end()) found->second.insert(id);
}

void TypeChanges::record_copy(std::uint64_t id, std::uint64_t copy, const std::string& table) {
  for (auto& [names, converted] : converted_) {
    const TableInfo& info = state_.schema().tables[state_.schema().table_named(names.first)];
    if (info.columns[0].target == table && converted.contains(id)) converted.insert(copy);
  }
}

void TypeChanges::commit(const IsExempt& is_exempt) {
  for (const auto& [names, converted] : std::exchange(converted_, {})) {
    if (names.second.empty()) {
      commit_table(state_.schema().table_named(names.first), converted, is_exempt);
    } else {
      commit_column(state_.schema().column_named(names.first, names.second), converted, is_exempt);
    }
  }
}

void TypeChanges::commit_column(ColumnRef column, const std::set<std::uint64_t>& converted,
                                const IsExempt& is_exempt) {
  const Schema& schema = state_.schema();
  const ColumnRef staging = find_staging_column(column).value();
  const bool is_zero_valid = schema[column].type != Type::ref && schema[staging].type != Type::ref;
  for (std::size_t row = 0; row < state_.rows(column.table); ++row) {
    const std::uint64_t id = entity_at(state_, column.table, row).value_or(0);
    if (converted.contains(id) || (is_zero_valid && state_.get(column, row) == 0) ||
        is_exempt(get_cell_address(schema, column, row), id)) {
      continue;
    }
    throw_unconverted_error(state_, column.table, row, schema.format_column_name(column));
  }
  state_.edit_schema().tables[staging.table].columns[staging.column].name = schema[column].name;
  state_.remove_column(column);
}

void TypeChanges::commit_table(std::size_t table, const std::set<std::uint64_t>& converted,
                               const IsExempt& is_exempt) {
  const std::string name = state_.schema().tables[table].name;
  const auto keys = read_row_keys(state_, table);
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const std::uint64_t owner = keys[row].first;
    if (converted.contains(owner) ||
        is_exempt(get_entry_address(state_.schema(), table, keys[row]), owner)) {
      continue;
    }
    throw_unconverted_error(state_, table, row, name);
  }
  state_.edit_schema().tables[find_staging_table(table).value()].name = name;
  state_.remove_table(table);
}

}  // namespace mka::migrate
