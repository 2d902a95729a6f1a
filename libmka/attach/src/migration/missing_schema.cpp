#include "migration/missing_schema.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/integer_cells.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/names.hpp>
#include <string>

namespace mka::attached {
namespace {

bool is_declared_dropped(const Definition& game, std::string_view table, std::string_view column) {
  return std::ranges::any_of(game.renames, [&](const Rename& rename) {
    if (!rename.new_name.empty()) return false;
    if (rename.column.empty()) return is_within_member(table, rename.table);
    return (table == rename.table && is_within_member(column, rename.column)) ||
           is_within_member(table, rename.table + "@" + rename.column);
  });
}

}  // namespace

const ColumnInfo* find_current_column(const Definition& game, const TableInfo& table,
                                      std::string_view name) {
  const auto current_table = game.schema.find(table.get_stable_name());
  if (!current_table) return nullptr;
  const auto column = game.schema.tables[*current_table].find(name);
  return column ? &game.schema[{*current_table, *column}] : nullptr;
}

void require_known_table(const Definition& game, std::string_view table) {
  const auto current = game.schema.find(table);
  if (current && game.schema.tables[*current].kind == TableKind::described) return;
  if (!current && (table == "world" || is_declared_dropped(game, table, {}))) return;
  layout::throw_usage_error(
      std::format("the game describes no table '{}'", table),
      "Use its current name, or declare that it was dropped. The tables are: " +
          format_name_list(game.schema.tables));
}

void require_known_column(const Definition& game, std::string_view table, std::string_view column) {
  const auto current = game.schema.find(table);
  if (current && game.schema.tables[*current].find(column)) return;
  if (is_declared_dropped(game, table, column)) return;
  layout::throw_usage_error(
      std::format("neither the save nor the game has the column {}.{}", table, column),
      "Use its current name, or declare that it was dropped" +
          (current ? ". The columns are: " + format_name_list(game.schema.tables[*current].columns)
                   : ""));
}

TableInfo make_missing_table(const Definition& game, std::string_view name,
                             const TableInfo* owner) {
  TableInfo table{std::string(name), TableKind::described};
  if (const auto current = game.schema.find(name)) {
    const TableInfo& current_table = game.schema.tables[*current];
    table.name = current_table.name;
    table.keys = current_table.keys;
    table.subscript_names = current_table.subscript_names;
    table.columns = current_table.columns;
    table.columns.resize(table.keys);
  } else if (owner != nullptr) {
    table.keys = std::max<std::size_t>(owner->keys, 1) + 1;
    for (std::size_t key = 1; key < table.keys; ++key)
      table.columns.push_back({std::format("owner_{}", key), Type::u32});
    table.columns.push_back({"position", Type::u32});
  }
  if (owner == nullptr) return table;
  table.owner = owner->name;
  table.name = owner->name + table.name.substr(table.name.rfind('@'));
  if (table.keys != std::max<std::size_t>(owner->keys, 1) + 1)
    layout::throw_usage_error(
        std::format("the keys of {} don't match those of the saved {}", name, owner->name));
  return table;
}

ColumnInfo make_missing_column(std::string_view name, const DescribedEditor::ValueType& type,
                               const ColumnInfo* current) {
  ColumnInfo column{.name = std::string(name), .type = type.type, .names = type.names};
  if (current != nullptr) {
    const bool can_store_text = is_pooled(current->type) || !current->names.empty();
    const bool can_store_integers = is_integer_or_boolean(current->type);
    const bool can_store_type = is_pooled(type.type)               ? can_store_text
                                : is_integer_or_boolean(type.type) ? can_store_integers
                                                                   : type.type == current->type;
    if (can_store_type && type.names.empty()) column = *current;
    column.name = current->name;
    column.subscript_names = current->subscript_names;
  }
  return column;
}

}  // namespace mka::attached
