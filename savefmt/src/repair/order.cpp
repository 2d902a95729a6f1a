#include "repair/order.hpp"

#include <algorithm>
#include <mka/state/rows.hpp>

namespace mka::repair {

void sort_rows(const Snapshot& state, std::size_t table, std::vector<std::size_t>& rows) {
  const TableInfo& info = state.schema().tables[table];
  const auto group = info.kind == TableKind::dynamic ? info.find_group_key() : std::nullopt;
  if (!group && !info.is_keyed()) return;
  std::vector<RowKey> keys = read_row_keys(state, table);
  for (std::size_t row = 0; group && row < keys.size(); ++row) {
    keys[row] = {state.get({table, *group}, row), keys[row].first};
  }
  const auto is_before = [&](std::size_t a, std::size_t b) {
    return std::pair(keys[a], a) < std::pair(keys[b], b);
  };
  if (!std::ranges::is_sorted(rows, is_before)) std::ranges::sort(rows, is_before);
}

void restore_order(Snapshot& state, std::size_t table, const std::vector<bool>& removed) {
  const TableInfo& info = state.schema().tables[table];
  if (removed.empty() && info.kind != TableKind::dynamic && !info.is_keyed()) return;
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < state.rows(table); ++row) {
    if (row >= removed.size() || !removed[row]) rows.push_back(row);
  }
  sort_rows(state, table, rows);
  if (rows.size() != state.rows(table) || !std::ranges::is_sorted(rows)) {
    state.select_rows(table, rows);
  }
}

}  // namespace mka::repair
