#include "migrate/stored_cells.hpp"

#include <format>

#include "migrate/cell_conversion.hpp"

namespace mka::migrate {

void throw_migration_error(const std::string& cause) { throw Error(ErrorKind::game, cause); }

bool StoredCells::has_own_key(std::size_t table) const {
  return get_table_info(table).kind == TableKind::relation ||
         get_table_info(table).variable == VariableKind::map;
}

void StoredCells::require_keyed_table(std::size_t table) const {
  if (!get_table_info(table).is_keyed())
    throw_migration_error(get_table_info(table).name + " is not a variable or relation");
}

void StoredCells::copy_declared_types(std::size_t table, const Keyed& keyed) {
  auto& columns = state_.edit_schema().tables[table].columns;
  if (has_own_key(table)) copy_type(keyed.key, columns[1]);
  if (get_table_info(table).find("value")) copy_type(keyed.value, columns.back());
}

std::size_t StoredCells::select_typed_table(std::size_t table, const Keyed& keyed, bool is_write) {
  const ColumnInfo* key = has_own_key(table) ? &keyed.key : nullptr;
  const ColumnInfo* value = get_table_info(table).find("value") ? &keyed.value : nullptr;
  if ((key == nullptr || are_compatible(get_table_info(table).columns[1], *key)) &&
      (value == nullptr || are_compatible(get_table_info(table).columns.back(), *value))) {
    return table;
  }
  std::size_t typed = type_changes_.find_staging_table(table).value_or(table);
  if (typed == table && (is_write || old_.has_only_start_values({table, 0}))) {
    typed = type_changes_.stage_table(table, key, value);
  }
  if (key != nullptr) require_compatible({typed, 1}, *key);
  if (value != nullptr)
    require_compatible({typed, get_table_info(typed).columns.size() - 1}, *value);
  return typed;
}

void StoredCells::require_compatible(ColumnRef column, const ColumnInfo& declared) const {
  if (are_compatible(state_.schema()[column], declared)) return;
  throw_migration_error(std::format(
      "{} is {} in the save, not {}: to read it, declare it as it was. Writing it with the new "
      "declaration changes its type",
      state_.schema().format_column_name(column), format_column_type(state_.schema()[column]),
      format_column_type(declared)));
}

std::uint64_t StoredCells::decode_cell(ColumnRef column, const ColumnInfo& declared,
                                       std::size_t row) const {
  require_compatible(column, declared);
  const ColumnInfo& stored = state_.schema()[column];
  const std::uint64_t raw = state_.get(column, row);
  const bool is_translated = !declared.names.empty() && declared.names != stored.names;
  if (const auto name =
          is_translated ? format_enum_value(stored.names, stored.to_number(raw)) : std::nullopt) {
    auto number = renumber_value(stored.names, declared.names, stored.to_number(raw));
    if (!number) {
      number = renumber_value(stored.names, declared.names, stored.to_number(raw),
                              old_.rules.value_renames);
    }
    if (number) return declared.to_raw(*number);
    throw_migration_error(std::format("{} is {}, which the enum lacks: declare it as it was",
                                      state_.schema().format_column_name(column), *name));
  }
  if (const auto converted = convert_cell(stored.type, declared.type, raw)) return *converted;
  throw_migration_error(std::format("{} is {}, which doesn't fit {}: declare it as {}",
                                    state_.schema().format_column_name(column),
                                    format_cell(stored.type, raw), get_type_name(declared.type),
                                    get_type_name(stored.type)));
}

std::uint64_t StoredCells::decode_value(std::size_t table, const Keyed& keyed,
                                        std::size_t row) const {
  const auto column = get_table_info(table).find("value");
  return column ? decode_cell({table, *column}, keyed.value, row) : 0;
}

std::optional<std::uint64_t> StoredCells::find_value(std::size_t table, const Keyed& keyed,
                                                     RowKey key) {
  const auto entry = rows_.get_index(table).find(key);
  if (entry == rows_.get_index(table).end()) return std::nullopt;
  return decode_value(table, keyed, entry->second);
}

std::uint64_t StoredCells::encode_declared_cell(ColumnRef column, const ColumnInfo& declared,
                                                std::uint64_t raw) {
  require_compatible(column, declared);
  if (const auto encoded = encode_cell(state_, column, declared, raw, old_.rules)) return *encoded;
  throw_migration_error(std::format("no integer type can represent both {} and the values of {}",
                                    format_cell(declared.type, raw),
                                    state_.schema().format_column_name(column)));
}

std::uint64_t StoredCells::encode_key(std::size_t table, const Keyed& keyed, std::uint64_t key) {
  if (!has_own_key(table)) return key;
  const Type old_type = get_table_info(table).columns[1].type;
  const std::uint64_t encoded = encode_declared_cell({table, 1}, keyed.key, key);
  if (get_table_info(table).columns[1].type != old_type)
    rows_.restore_order();  // The index is outdated.
  return encoded;
}

}  // namespace mka::migrate
