#pragma once

#include <mka/state/schema.hpp>
#include <string_view>

namespace mka {

/// Returns the table `name` of `schema`, or null.
inline const TableInfo* find_table_info(const Schema& schema, std::string_view name) {
  const auto table = schema.find(name);
  return table ? &schema.tables[*table] : nullptr;
}

/// Returns the column `name` of `table`. Returns null if there is none, or if `table` is null.
inline const ColumnInfo* find_column_info(const TableInfo* table, std::string_view name) {
  const auto column = table == nullptr ? std::nullopt : table->find(name);
  return column ? &table->columns[*column] : nullptr;
}

}  // namespace mka
