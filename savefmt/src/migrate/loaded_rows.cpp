#include "migrate/loaded_rows.hpp"

#include <array>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/member_paths.hpp>

#include "migrate/list_rows.hpp"

namespace mka::migrate {

bool LoadedRows::is_matched_by_contents(std::size_t table) const {
  const TableInfo& info = state_.schema().tables[table];
  return game_.definition().table_options[table].derives_order &&
         (info.keys == 0 || is_position_column(info.columns[info.keys - 1]));
}

/// Returns no columns where the rows of a container are matched in order.
std::vector<std::size_t> LoadedRows::list_identifying_columns(std::size_t table) const {
  const TableInfo& info = state_.schema().tables[table];
  if (!is_matched_by_contents(table))
    return info.keys == 0 ? std::vector<std::size_t>() : std::vector{info.keys - 1};
  // The key of a multimap or a multiset comes first.
  if (info.find("key") == info.keys) return {info.keys};
  const auto old = stored_.find(info.name);
  std::vector<std::size_t> columns;
  for (std::size_t column = info.keys; old && column < info.columns.size(); ++column) {
    const bool is_input = stored_.tables[*old].find(info.columns[column].name) &&
                          !unset_.columns.contains({table, column});
    if (is_input && info.columns[column].target.empty()) columns.push_back(column);
  }
  return columns;
}

std::vector<std::uint64_t> LoadedRows::read_input_cells(ColumnRef column) {
  std::vector<std::uint64_t> cells = read_cells(state_, column, {0, state_.rows(column.table)});
  const auto target = state_.schema().find(state_.schema()[column].target);
  if (!target || !is_matched_by_contents(*target)) return cells;
  const std::vector<std::size_t>& matches = get_matches(*target);
  for (std::uint64_t& link : cells) {
    if (link != 0 && get_linked_id(link) < matches.size())
      link = make_link(matches[static_cast<std::size_t>(get_linked_id(link))]);
  }
  return cells;
}

/// Returns, for each row of `view`, the game's row that owns it and what identifies it there.
std::vector<RowKey> LoadedRows::make_keys(const StateView& view, std::size_t table) {
  const bool is_input = &view == &state_;
  const auto owner = state_.schema().find(state_.schema().tables[table].owner);
  const std::vector<std::size_t>* owner_rows = owner && is_input ? &get_matches(*owner) : nullptr;
  const std::vector<std::size_t> starts = find_list_starts(view, table);
  std::vector<RowKey> keys;
  for (std::size_t container = 0; container + 1 < starts.size(); ++container) {
    const bool is_mapped = owner_rows != nullptr && container < owner_rows->size();
    keys.resize(starts[container + 1], {is_mapped ? (*owner_rows)[container] : container, 0});
  }
  const std::vector<std::size_t> columns = list_identifying_columns(table);
  for (const std::size_t column : columns) {
    const auto cells = is_input ? read_input_cells({table, column})
                                : read_cells(view, {table, column}, {0, keys.size()});
    for (std::size_t row = 0; row < keys.size(); ++row) {
      std::uint64_t& key = keys[row].second;
      key = columns.size() == 1 ? cells[row] : hash_key(std::array{key, cells[row]});
    }
  }
  return keys;
}

const std::vector<std::size_t>& LoadedRows::get_matches(std::size_t table) {
  // The entry is empty while it is computed, which ends a cycle of keys that are pointers.
  const auto [entry, is_new] = matches_.try_emplace(table);
  if (is_new) entry->second = match_rows(make_keys(state_, table), make_keys(game_, table));
  return entry->second;
}

}  // namespace mka::migrate
