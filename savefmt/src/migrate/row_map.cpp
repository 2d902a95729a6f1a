#include "migrate/row_map.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <utility>

#include "repair/order.hpp"

namespace mka::migrate {
namespace {

/// Closes the gaps that removed items have left in the lists of `table`.
void close_list_gaps(Snapshot& state, std::size_t table) {
  for (std::size_t row = 1; row < state.rows(table); ++row) {
    if (state.get({table, 0}, row) != state.get({table, 0}, row - 1)) continue;
    state.set({table, 1}, row, state.get({table, 1}, row - 1) + 1);
  }
}

void renumber_table(Snapshot& state, std::size_t table, std::size_t target, const RowMap& map,
                    Notes& notes) {
  const TableInfo& info = state.schema().tables[table];
  const std::string& target_name = state.schema().tables[target].name;
  if (!std::ranges::contains(info.columns, target_name, &ColumnInfo::target)) return;
  std::vector<bool> is_removed(state.rows(table));
  const auto conflicts = find_conflicts(state, table, target, map);
  for (std::size_t row = 0; row < conflicts.size(); ++row)
    is_removed[row] = conflicts[row] != no_row;
  for (std::size_t column = 0; column < info.columns.size(); ++column) {
    if (info.columns[column].target != target_name) continue;
    const Type type = info.columns[column].type;
    for (std::size_t row = 0; row < state.rows(table); ++row) {
      const auto old_row = find_referenced_row(type, state.get({table, column}, row));
      if (!old_row || *old_row >= map.new_rows.size()) continue;
      const std::size_t new_row = map.new_rows[*old_row];
      state.set({table, column}, row, new_row == no_row ? 0 : make_row_reference(type, new_row));
      // An id becomes null. A reference in an entity table is local, or about to be dropped.
      if (new_row == no_row &&
          (info.is_keyed() || (info.kind == TableKind::archive && type == Type::ref))) {
        is_removed[row] = true;
      }
    }
  }
  const auto removed_count = std::count(is_removed.begin(), is_removed.end(), true);
  repair::restore_order(state, table, is_removed);
  if (removed_count == 0) return;
  if (info.variable == VariableKind::list) close_list_gaps(state, table);
  notes.push_back(std::format("dropped {} rows of {} that belonged to removed rows of {}",
                              removed_count, info.name, target_name));
}

std::vector<RowKey> read_entry_keys(const Snapshot& state, std::size_t table) {
  std::vector<RowKey> keys = read_row_keys(state, table);
  if (state.schema().tables[table].variable == VariableKind::list) {
    for (RowKey& key : keys) key.second = 0;
  }
  return keys;
}

}  // namespace

MappedKeys map_keys(const Snapshot& state, std::size_t table, std::size_t target,
                    const RowMap& map) {
  const TableInfo& info = state.schema().tables[table];
  std::vector<RowKey> new_keys = read_entry_keys(state, table);
  std::vector<std::size_t> replaced_rows(new_keys.size(), no_row);
  for (std::size_t column = 0; column < info.get_key_column_count(); ++column) {
    if (info.columns[column].target != state.schema().tables[target].name) continue;
    for (std::size_t row = 0; row < new_keys.size(); ++row) {
      std::uint64_t& key = column == 0 ? new_keys[row].first : new_keys[row].second;
      const auto old_row = find_referenced_row(info.columns[column].type, key);
      if (!old_row || *old_row >= map.new_rows.size()) continue;
      const std::size_t new_row = map.new_rows[*old_row];
      key = new_row == no_row ? ~key : make_row_reference(info.columns[column].type, new_row);
      if (new_row != no_row && map.is_removed(*old_row)) replaced_rows[row] = *old_row;
    }
  }
  return {std::move(new_keys), std::move(replaced_rows)};
}

std::vector<std::size_t> find_conflicts(const Snapshot& state, std::size_t table,
                                        std::size_t target, const RowMap& map) {
  const TableInfo& info = state.schema().tables[table];
  if (!info.is_keyed()) return {};
  auto [new_keys, replaced_rows] = map_keys(state, table, target, map);
  if (std::ranges::all_of(replaced_rows, [](std::size_t row) { return row == no_row; })) return {};

  const std::vector<RowKey> old_keys = read_entry_keys(state, table);
  const bool is_within_table =
      info.kind == TableKind::relation && info.columns[0].target == info.columns[1].target;
  std::map<RowKey, RowKey> old_key_by_new_key;
  for (std::size_t row = 0; row < new_keys.size(); ++row) {
    if (replaced_rows[row] == no_row) old_key_by_new_key.emplace(new_keys[row], old_keys[row]);
  }
  for (std::size_t row = 0; row < new_keys.size(); ++row) {
    if (replaced_rows[row] == no_row) continue;
    const bool becomes_loop = is_within_table && new_keys[row].first == new_keys[row].second &&
                              old_keys[row].first != old_keys[row].second;
    if (!becomes_loop &&
        old_key_by_new_key.emplace(new_keys[row], old_keys[row]).first->second == old_keys[row]) {
      replaced_rows[row] = no_row;
    }
  }
  return std::move(replaced_rows);
}

void renumber_references(Snapshot& state, std::size_t target, const RowMap& map, Notes& notes) {
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    renumber_table(state, table, target, map, notes);
  }
}

}  // namespace mka::migrate
