#include "migrate/removed_rows.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/text.hpp>
#include <numeric>
#include <utility>

#include "migrate/start_tracker.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

/// Returns whether a nonzero cell of `column` is a quantity or an entity. Other cells, such as
/// text, describe their row, and a replacement has its own.
bool is_quantity(const ColumnInfo& column) {
  return !column.local && column.type != Type::ref && column.type != Type::text &&
         column.names.size() < 2;
}

/// Returns whether discarding entry `row` of the keyed table `table` loses a value.
bool has_entry_value(const Snapshot& state, std::size_t table, std::size_t row) {
  const TableInfo& info = state.schema().tables[table];
  const auto value = info.find("value");
  return value && (info.variable == VariableKind::list || !is_quantity(info.columns[*value]) ||
                   state.get({table, *value}, row) != 0);
}

/// Marks the entries that `map` transfers to a new row as assigned, so that no start value replaces
/// them.
void assign_transferred_entries(const Snapshot& state, std::size_t target, const RowMap& map,
                                StartTracker& tracker) {
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    if (!state.schema().tables[table].is_keyed()) continue;
    const auto conflicts = find_conflicts(state, table, target, map);
    if (conflicts.empty()) continue;
    const MappedKeys mapped = map_keys(state, table, target, map);
    for (std::size_t row = 0; row < conflicts.size(); ++row) {
      if (mapped.replaced_rows[row] == no_row || conflicts[row] != no_row) continue;
      tracker.assign_cell(get_entry_address(state.schema(), table, mapped.keys[row]).key);
    }
  }
}

}  // namespace

std::vector<std::string> list_successors(const Definition& definition, const NamedRow& row) {
  std::vector<std::string> names{row.name};
  const auto table = definition.schema.find(row.table);
  while (table && !definition.schema.tables[*table].find_row_by_name(names.back())) {
    std::string next;
    for (const auto* successors : {&definition.row_renames, &definition.row_replacements}) {
      for (const auto& [table_name, old_name, new_name] : *successors) {
        if (table_name == row.table && old_name == names.back() && !new_name.empty())
          next = new_name;
      }
    }
    if (next.empty() || std::ranges::contains(names, next)) break;
    names.push_back(std::move(next));
  }
  return names;
}

bool RemovedRows::is_dropped(const NamedRow& row) const {
  const auto drops_row = [&](const RowSuccessor& successor) {
    return successor.new_name.empty() && successor.table == row.table &&
           successor.old_name == row.name;
  };
  return std::ranges::any_of(definition_.row_replacements, drops_row) ||
         std::ranges::any_of(options_.replace, drops_row);
}

bool RemovedRows::is_dropped(const CellKey& column) const {
  const auto drops_column = [&](const Rename& rename) {
    return rename.new_name.empty() && rename.table == column.table &&
           (rename.column.empty() || rename.column == column.column ||
            rename.column == get_array_prefix(column.column));
  };
  const std::array names{column.table, column.get_column_path(),
                         column.table + "." + column.column};
  return std::ranges::any_of(definition_.renames, drops_column) ||
         std::ranges::find_first_of(options_.drop, names) != options_.drop.end();
}

bool RemovedRows::is_finally_dropped(const NamedRow& row) const {
  return is_dropped(NamedRow{row.table, list_successors(definition_, row).back()});
}

void RemovedRows::record_request(const NamedRow& row) {
  if (is_retired(row)) {
    throw Error(ErrorKind::game,
                std::format("an earlier migration has removed row '{}' of {}. Merge it only in the "
                            "migration that removes it, and list it in declare_rows until then",
                            row.name, row.table));
  }
  accesses_[row].has_replacement = list_successors(definition_, row).size() > 1;
}

void RemovedRows::record_read(const CellAddress& cell, bool is_zero) {
  for (const NamedRow& row : cell.named_rows) {
    const auto access = accesses_.find(row);
    if (access == accesses_.end() || !access->second.has_replacement) continue;
    std::set<CellKey>& cells = access->second.read_cells[cell.key.get_column_path()];
    if (!is_zero) cells.insert(cell.key);
  }
}

void RemovedRows::record_write(const CellAddress& cell, bool is_zero) {
  for (const NamedRow& row : cell.named_rows) {
    const auto access = accesses_.find(row);
    if (access == accesses_.end()) continue;
    const std::string column_path = cell.key.get_column_path();
    access->second.written_columns.insert(column_path);
    access->second.is_updated = access->second.is_updated || !is_zero;
    const auto read = access->second.read_cells.find(column_path);
    if (read != access->second.read_cells.end()) read->second.erase(cell.key);
  }
}

void RemovedRows::end_migration(Snapshot& state, StartTracker& tracker, Notes& notes) {
  const auto accesses = std::exchange(accesses_, {});
  for (const auto& [row, access] : accesses) {
    const auto names = list_successors(definition_, row);
    const auto replacement = std::find_if(names.begin() + 1, names.end(), [&](const auto& name) {
      return accesses.contains({row.table, name});
    });
    if (replacement == names.end()) continue;
    const auto& written_columns = accesses.at({row.table, *replacement}).written_columns;
    bool has_merge = false;
    for (const auto& [column_path, cells] : access.read_cells) {
      if (!written_columns.contains(column_path)) continue;
      merged_cells_[row][column_path].insert(cells.begin(), cells.end());
      has_merge = true;
    }
    if (has_merge && !access.is_updated) try_retire(state, tracker, row, *replacement, notes);
  }
}

bool RemovedRows::try_retire(Snapshot& state, StartTracker& tracker, const NamedRow& row,
                             const std::string& replacement, Notes& notes) {
  const auto table = state.schema().find(row.table);
  if (!table) return false;
  const TableInfo& info = state.schema().tables[*table];
  const auto old_row = info.find_row_by_name(row.name);
  const auto new_row = replacement.empty() ? no_row : info.find_row_by_name(replacement);
  if (!old_row || !new_row || is_retired({row.table, replacement})) return false;
  RowMap map{std::vector<std::size_t>(info.row_names.size())};
  std::iota(map.old_rows.begin(), map.old_rows.end(), std::size_t{0});
  map.new_rows = map.old_rows;
  map.new_rows[*old_row] = *new_row;
  if (replacement.empty() ? !find_users(state, *table, {{*table, map}}).empty()
                          : !count_discarded_values(state, *table, map).empty()) {
    return false;
  }
  assign_transferred_entries(state, *table, map, tracker);
  renumber_references(state, *table, map, notes);
  retired_.insert(row);
  return true;
}

/// Returns how many of the `value_count` values that `row` has in `column` are not accounted for.
std::size_t RemovedRows::count_unmerged(const NamedRow& row, const CellKey& column,
                                        std::size_t value_count) const {
  if (is_retired(row) || is_dropped(row) || is_dropped(column)) return 0;
  const auto merged = merged_cells_.find(row);
  if (merged == merged_cells_.end()) return value_count;
  const auto cells = merged->second.find(column.get_column_path());
  if (cells == merged->second.end()) return value_count;
  // A key identifies an entry, and an element's name a column. Row indices may have changed.
  const auto merged_count = std::ranges::count_if(cells->second, [&](const CellKey& cell) {
    return cell.column == column.column && (!cell.column.empty() || cell.row == column.row);
  });
  return value_count - std::min(value_count, static_cast<std::size_t>(merged_count));
}

RemovedRows::ValueCounts RemovedRows::count_discarded_values(const Snapshot& state,
                                                             std::size_t target,
                                                             const RowMap& map) const {
  const TableInfo& target_info = state.schema().tables[target];
  ValueCounts counts;
  const auto add_values = [&](std::size_t row, const CellKey& cell, std::size_t value_count) {
    value_count = count_unmerged({target_info.name, target_info.row_names[row]}, cell, value_count);
    if (value_count == 0) return;
    counts[row][cell.column.empty() ? cell.table : cell.table + "." + cell.column] += value_count;
  };
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    const TableInfo& info = state.schema().tables[table];
    const auto conflicts = find_conflicts(state, table, target, map);
    const auto keys = conflicts.empty() ? std::vector<RowKey>{} : read_row_keys(state, table);
    for (std::size_t row = 0; row < conflicts.size(); ++row) {
      if (conflicts[row] == no_row || !has_entry_value(state, table, row)) continue;
      add_values(conflicts[row], get_entry_address(state.schema(), table, keys[row]).key, 1);
    }
    for (std::size_t column = 0; info.is_entity_table() && column < info.columns.size(); ++column) {
      const ColumnInfo& column_info = info.columns[column];
      if (!is_quantity(column_info)) continue;
      const CellKey cell{info.name, column_info.name, {}};
      for (std::size_t row = 0; table == target && row < map.new_rows.size(); ++row) {
        if (map.is_removed(row) && state.get({table, column}, row) != 0) add_values(row, cell, 1);
      }
      if (column_info.index_table != target_info.name) continue;
      const auto element = target_info.find_row_by_name(get_element_subscript(column_info.name));
      if (!element || !map.is_removed(*element)) continue;
      const auto cells = read_cells(state, {table, column}, {0, state.rows(table)});
      add_values(*element, cell,
                 cells.size() - static_cast<std::size_t>(std::ranges::count(cells, 0U)));
    }
  }
  return counts;
}

std::map<std::size_t, Notes> RemovedRows::find_users(const Snapshot& state, std::size_t target,
                                                     const RowMaps& maps) const {
  const TableInfo& target_info = state.schema().tables[target];
  const RowMap& map = maps.at(target);
  std::map<std::size_t, Notes> users;
  for (const ColumnRef column : list_column_refs(state.schema())) {
    const TableInfo& info = state.schema().tables[column.table];
    const ColumnInfo& column_info = state.schema()[column];
    const bool is_reference = column_info.target == target_info.name;
    const bool is_element = column_info.index_table == target_info.name;
    if (column_info.local || !(is_reference || is_element)) continue;
    const TableInfo* current = find_table_info(definition_.schema, info.name);
    if (current == nullptr ||
        (!current->find(column_info.name) &&
         find_array_columns(*current, get_array_prefix(column_info.name)).empty()))
      continue;
    const auto element = is_element
                             ? target_info.find_row_by_name(get_element_subscript(column_info.name))
                             : std::nullopt;
    std::map<std::size_t, std::size_t> counts;
    const auto own = maps.find(column.table);
    for (std::size_t user = 0; user < state.rows(column.table); ++user) {
      if (own != maps.end() && own->second.is_removed(user)) continue;
      if (user < info.row_names.size() && is_retired({info.name, info.row_names[user]})) continue;
      const std::uint64_t raw = state.get(column, user);
      auto row = is_reference ? find_referenced_row(column_info.type, raw) : std::nullopt;
      if (element && map.new_rows[*element] == no_row) row = raw != 0 ? element : std::nullopt;
      if (!row || *row >= map.new_rows.size() || map.new_rows[*row] != no_row) continue;
      const bool requires_row =
          info.is_entity_table() && row != element &&
          (column_info.type == Type::ref || column_info.on_delete == OnDelete::cascade);
      if (requires_row || !is_finally_dropped({target_info.name, target_info.row_names[*row]}))
        ++counts[*row];
    }
    const std::string name = state.schema().format_column_name(column);
    for (const auto& [row, count] : counts)
      users[row].push_back(std::format("{} ({})", name, format_quantity(count, "row")));
  }
  return users;
}

}  // namespace mka::migrate
