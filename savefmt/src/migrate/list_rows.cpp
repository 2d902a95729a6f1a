#include "migrate/list_rows.hpp"

#include <algorithm>
#include <cstdint>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/state/unset_cells.hpp>

namespace mka::migrate {

std::vector<std::size_t> find_list_starts(const StateView& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  const std::size_t row_count = state.rows(table);
  if (info.owner.empty()) return {0, row_count};
  const std::size_t owner = state.schema().table_named(info.owner);
  const std::size_t owner_key_count = state.schema().tables[owner].keys;
  std::vector<std::vector<std::uint64_t>> keys;
  std::vector<std::vector<std::uint64_t>> owner_keys;
  for (std::size_t key = 0; key + 1 < info.keys; ++key) {
    keys.push_back(read_cells(state, {table, key}, {0, row_count}));
    if (key < owner_key_count)
      owner_keys.push_back(read_cells(state, {owner, key}, {0, state.rows(owner)}));
  }
  const auto is_owned_by = [&](std::size_t row, std::size_t owner_row) {
    if (owner_keys.empty()) return keys.front()[row] == owner_row;
    return std::ranges::equal(keys, owner_keys, [&](const auto& cells, const auto& owner_cells) {
      return cells[row] == owner_cells[owner_row];
    });
  };
  std::vector<std::size_t> starts{0};
  for (std::size_t owner_row = 0; owner_row < state.rows(owner); ++owner_row) {
    std::size_t end = starts.back();
    while (end < row_count && is_owned_by(end, owner_row)) ++end;
    starts.push_back(end);
  }
  if (starts.back() == row_count) return starts;
  throw Error(
      ErrorKind::damaged,
      std::format("row {} of {} has no owner, or is out of order", starts.back(), info.name),
      {"Use an older save, or salvage this one", Advice::salvage});
}

bool is_array_table(const TableInfo& table) {
  return !table.dimensions.empty() && table.dimensions.front().length > 0;
}

std::size_t multiply_lengths(std::span<const Dimension> dimensions) {
  std::size_t product = 1;
  for (const Dimension& dimension : dimensions) product *= dimension.length;
  return product;
}

std::vector<bool> find_used_rows(const StateView& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  std::vector<bool> is_used(state.rows(table), false);
  for (std::size_t column = info.keys; column < info.columns.size(); ++column) {
    if (is_unset_mask(info.columns[column])) continue;
    const auto cells = read_cells(state, {table, column}, {0, is_used.size()});
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (cells[row] != 0) is_used[row] = true;
    }
  }
  for (std::size_t list = 0; list < state.schema().tables.size(); ++list) {
    const TableInfo& list_info = state.schema().tables[list];
    if (list_info.kind != TableKind::described || list_info.owner != info.name) continue;
    const std::vector<std::size_t> starts = find_list_starts(state, list);
    const std::vector<bool> is_item_used = is_array_table(list_info)
                                               ? find_used_rows(state, list)
                                               : std::vector<bool>(starts.back(), true);
    for (std::size_t row = 0; row < is_used.size(); ++row) {
      for (std::size_t item = starts[row]; item < starts[row + 1]; ++item) {
        if (is_item_used[item]) is_used[row] = true;
      }
    }
  }
  return is_used;
}

}  // namespace mka::migrate
