#include <algorithm>
#include <format>
#include <functional>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/member_paths.hpp>

#include "migrate/migrate.hpp"

namespace mka::migrate {
namespace {

// A rename applies only if the save has the old name and not the new one. That identifies a save
// from before the rename, even if the game has since reused the old name.

void rename_table(Schema& schema, const Rename& rename, Notes& notes) {
  if (!schema.find(rename.table) || schema.find(rename.new_name)) return;
  const auto apply_rename = [&](std::string& name) {
    if (name == rename.table || name.starts_with(rename.table + "@") ||
        name.starts_with(rename.table + std::string(repeats_table_suffix))) {
      name.replace(0, rename.table.size(), rename.new_name);
    }
  };
  for (TableInfo& table : schema.tables) {
    apply_rename(table.name);
    apply_rename(table.owner);
    for (ColumnInfo& column : table.columns) {
      apply_rename(column.target);
      apply_rename(column.index_table);
    }
  }
  notes.push_back(std::format("renamed table {} to {}", rename.table, rename.new_name));
}

/// Renames all that lies within a member of a described struct: "position.x", "ammo[2]", and lists.
void rename_member(Schema& schema, const Rename& rename, Notes& notes) {
  const auto table = schema.find(rename.table);
  if (!table || schema.tables[*table].kind != TableKind::described) return;
  std::vector<std::pair<std::string*, std::size_t>> paths;  // Each, and where its members start.
  for (ColumnInfo& column : schema.tables[*table].columns) paths.emplace_back(&column.name, 0);
  for (TableInfo& other : schema.tables) {
    for (std::string* name : {&other.name, &other.owner}) {
      if (name->starts_with(rename.table + "@")) paths.emplace_back(name, rename.table.size() + 1);
    }
  }
  const auto make_member_predicate = [](const std::string& member) {
    return [&member](const std::pair<std::string*, std::size_t>& path) {
      return is_within_member(std::string_view(*path.first).substr(path.second), member);
    };
  };
  if (std::ranges::any_of(paths, make_member_predicate(rename.new_name))) return;
  std::erase_if(paths, std::not_fn(make_member_predicate(rename.column)));
  for (const auto& [name, start] : paths)
    name->replace(start, rename.column.size(), rename.new_name);
  if (paths.empty()) return;
  notes.push_back(std::format("renamed {}.{} to {}", rename.table, rename.column, rename.new_name));
}

void rename_column(Schema& schema, const Rename& rename, Notes& notes) {
  for (const std::string& name : {rename.table, rename.table + "@archive"}) {
    const auto table = schema.find(name);
    if (!table) continue;
    TableInfo& info = schema.tables[*table];
    const auto column = info.find(rename.column);
    const auto elements = find_array_columns(info, rename.column);
    if ((!column && elements.empty()) || info.find(rename.new_name) ||
        !find_array_columns(info, rename.new_name).empty()) {
      continue;
    }
    if (column) info.columns[*column].name = rename.new_name;
    for (const std::size_t element : elements) {
      info.columns[element].name.replace(0, rename.column.size(), rename.new_name);
    }
    notes.push_back(std::format("renamed {}.{} to {}", name, rename.column, rename.new_name));
  }
}

void rename_row(Schema& schema, const RowSuccessor& rename, Notes& notes) {
  const auto table = schema.find(rename.table);
  const auto row = table ? schema.tables[*table].find_row_by_name(rename.old_name) : std::nullopt;
  if (!row || schema.tables[*table].find_row_by_name(rename.new_name)) return;
  schema.tables[*table].row_names[*row] = rename.new_name;
  for (TableInfo& other : schema.tables) {
    for (ColumnInfo& column : other.columns) {
      if (column.index_table != rename.table ||
          get_element_subscript(column.name) != rename.old_name)
        continue;
      column.name = format_element_name(get_array_prefix(column.name), rename.new_name);
    }
  }
  notes.push_back(
      std::format("renamed row {} of {} to {}", rename.old_name, rename.table, rename.new_name));
}

}  // namespace

void apply_column_rename(Schema& schema, const Rename& rename, Notes& notes) {
  if (rename.new_name.empty() || rename.column.empty()) return;
  rename_member(schema, rename, notes);
  rename_column(schema, rename, notes);
}

void apply_renames(Snapshot& state, const Definition& rules, Notes& notes) {
  // Tables come first, because a column rename uses its table's current name.
  for (const Rename& rename : rules.renames) {
    if (rename.new_name.empty() || !rename.column.empty()) continue;
    rename_table(state.edit_schema(), rename, notes);
  }
  for (const Rename& rename : rules.renames)
    apply_column_rename(state.edit_schema(), rename, notes);
  for (const RowSuccessor& rename : rules.row_renames)
    rename_row(state.edit_schema(), rename, notes);
}

}  // namespace mka::migrate
