#include "migrate/cell_address.hpp"

#include <algorithm>
#include <mka/detail/state/row_names.hpp>

namespace mka::migrate {

std::string CellKey::get_column_path() const {
  return column.empty() ? table : table + "." + std::string(get_array_prefix(column));
}

CellAddress get_cell_address(const Schema& schema, ColumnRef column, std::size_t row) {
  const TableInfo& table = schema.tables[column.table];
  const ColumnInfo& info = schema[column];
  CellAddress address{{table.name, info.name, {row, 0}}};
  address.is_dynamic = table.kind != TableKind::fixed;
  if (row < table.row_names.size())
    address.named_rows.push_back({table.name, table.row_names[row]});
  if (!info.index_table.empty()) {
    address.named_rows.push_back({info.index_table, std::string(get_element_subscript(info.name))});
  }
  return address;
}

CellAddress get_entry_address(const Schema& schema, std::size_t table, RowKey key) {
  const TableInfo& info = schema.tables[table];
  if (info.variable == VariableKind::list) key.second = 0;
  CellAddress address{{info.name, {}, key}};
  for (std::size_t index = 0; index < info.get_key_column_count(); ++index) {
    const ColumnInfo& column = info.columns[index];
    const auto target = column.target.empty() ? std::nullopt : schema.find(column.target);
    if (!target) continue;
    if (schema.tables[*target].kind != TableKind::fixed) address.is_dynamic = true;
    if (const auto name =
            find_target_row_name(schema, column, index == 0 ? key.first : key.second)) {
      address.named_rows.push_back({column.target, std::string(*name)});
    }
  }
  return address;
}

bool has_named_key(const Schema& schema, const TableInfo& table) {
  return std::ranges::any_of(
      std::span(table.columns).first(table.get_key_column_count()),
      [&](const ColumnInfo& key) { return !get_target_row_names(schema, key).empty(); });
}

}  // namespace mka::migrate
