#include "store/grouping.hpp"

#include <algorithm>
#include <cstring>
#include <format>
#include <mka/error.hpp>
#include <numeric>
#include <tuple>
#include <utility>

#include <mka/internal/numbers.hpp>
#include "store/entity_table.hpp"

namespace mka::core {
namespace {

// If more than one row in this many moves, a full sort is cheaper than shifting.
constexpr std::size_t full_sort_divisor = 24;
constexpr std::size_t initial_move_capacity = 512;

}  // namespace

Grouping::Grouping(ColumnStore& key, const EntityTable& target)
    : key_(key), table_(*key.table->entities), target_(target) {
  if (table_.cells.info.kind == TableKind::fixed) return;
  moves_.reserve(initial_move_capacity);
  vacated_rows_.reserve(initial_move_capacity);
  shifts_.reserve(2 * initial_move_capacity);
  cells_.reserve(initial_move_capacity);
}

std::size_t Grouping::get_group(std::size_t row) const {
  const std::uint64_t key = key_.get(row);
  return key_.info->type == Type::ref || key == 0 ? static_cast<std::size_t>(key)
                                                  : get_id_slot(key) + 1;
}

std::size_t Grouping::get_group_count() const {
  return target_.get_slot_capacity() + (key_.info->type == Type::id ? 1 : 0);
}

void Grouping::rebuild() {
  constexpr std::size_t stride = 12;  // Skips most rows of a large group.
  starts_.resize(get_group_count() + 1);
  const std::size_t rows = table_.cells.size();
  std::size_t row = 0;
  for (std::size_t group = 0; group < starts_.size(); ++group) {
    while (row + stride < rows && get_group(row + stride) < group) row += stride;
    while (row < rows && get_group(row) < group) ++row;
    starts_[group] = static_cast<std::uint32_t>(row);
  }
}

void Grouping::validate_fixed_order() {
  bool is_written = false;
  key_.for_each_leaf(leaf_flag::unindexed, [&](std::size_t) { is_written = true; });
  if (!is_written) return;
  const std::span keys(reinterpret_cast<const std::uint32_t*>(key_.data), table_.row_count);
  if (const auto unsorted = std::ranges::is_sorted_until(keys); unsorted != keys.end()) {
    throw Error(ErrorKind::game,
                std::format("{}.{} is out of order at row {}", table_.cells.info.name,
                            key_.info->name, unsorted - keys.begin()),
                "Rows of a fixed table never move: write its keys sorted, or make it dynamic");
  }
  rebuild();
}

void Grouping::regroup(std::span<const std::uint32_t> deleted_rows, Regrouping strategy) {
  if (table_.ids == nullptr) return validate_fixed_order();
  starts_.resize(get_group_count() + 1, starts_.back());
  find_moves(deleted_rows);
  if (vacated_rows_.empty()) return;

  const std::size_t live_count = table_.row_count - deleted_rows.size();
  const bool has_many_moves =
      moves_.size() > initial_move_capacity && moves_.size() > live_count / full_sort_divisor;
  if (strategy == Regrouping::full_sort || (strategy == Regrouping::cheapest && has_many_moves))
    return sort_rows(live_count);
  plan_shifts();
  for (ColumnStore& column : table_.cells.columns) shift_column(column);
  for (const Shift& shift : shifts_) table_.index_rows({shift.to, shift.to + shift.count});
  for (const RowMove& row_move : moves_) table_.index_rows({row_move.to, row_move.to + 1});
  shift_starts();
  table_.cells.resize(live_count);
}

/// Finds the rows that lie outside their group's range, because they are new or their key changed.
/// Only rows whose key was written are examined. `vacated_rows_` receives these and `deleted_rows`.
void Grouping::find_moves(std::span<const std::uint32_t> deleted_rows) {
  moves_.clear();
  vacated_rows_.clear();
  auto next_deleted = deleted_rows.begin();
  key_.for_each_unindexed_row([&](std::size_t row) {
    while (next_deleted != deleted_rows.end() && *next_deleted <= row)
      vacated_rows_.push_back(*next_deleted++);
    if (!vacated_rows_.empty() && vacated_rows_.back() == row) return;
    const std::size_t group = get_group(row);
    if (row >= starts_[group] && row < starts_[group + 1]) return;
    moves_.push_back({group, table_.ids[row], row, 0});
    vacated_rows_.push_back(static_cast<std::uint32_t>(row));
  });
  vacated_rows_.insert(vacated_rows_.end(), next_deleted, deleted_rows.end());
}

/// Computes the destination of every row, without moving any. The rows that remain in their group
/// are still sorted, so this merges them with the sorted moves. `from` indexes the old table and
/// `to` the new one. A binary search finds each moved row's position in its group, and the rows
/// before it are retained, except vacated ones. Each contiguous run of retained rows whose position
/// changes becomes one `Shift`, which is one `memmove` for each column.
void Grouping::plan_shifts() {
  std::ranges::sort(moves_, {},
                    [](const RowMove& row_move) { return std::tie(row_move.group, row_move.id); });
  shifts_.clear();
  std::size_t from = 0;
  std::size_t to = 0;
  auto vacated_row = vacated_rows_.begin();
  const auto retain_until = [&](std::size_t end) {
    while (from < end) {
      const bool is_vacated = vacated_row != vacated_rows_.end() && *vacated_row < end;
      const std::size_t count = (is_vacated ? *vacated_row++ : end) - from;
      if (count > 0 && from != to) shifts_.push_back({from, to, count});
      from += count + (is_vacated ? 1 : 0);
      to += count;
    }
  };
  for (RowMove& row_move : moves_) {
    retain_until(
        find_partition_row({starts_[row_move.group], starts_[row_move.group + 1]},
                           [&](std::size_t row) { return table_.ids[row] < row_move.id; }));
    row_move.to = to++;
  }
  retain_until(starts_.back());
}

/// Applies the moves and shifts to `column`. Moved cells are saved first, as shifts overwrite them.
void Grouping::shift_column(ColumnStore& column) {
  cells_.clear();
  for (const RowMove& row_move : moves_) cells_.push_back(column.get(row_move.from));
  const auto apply_shift = [&](const Shift& shift) {
    std::memmove(column.data + shift.to * column.width, column.data + shift.from * column.width,
                 shift.count * column.width);
  };
  // Downward shifts run in ascending order and upward shifts in descending order, so that none
  // overwrites the source of another.
  for (const Shift& shift : shifts_) {
    if (shift.to < shift.from) apply_shift(shift);
  }
  for (auto shift = shifts_.rbegin(); shift != shifts_.rend(); ++shift) {
    if (shift->to > shift->from) apply_shift(*shift);
  }
  for (std::size_t index = 0; index < moves_.size(); ++index) {
    store_cell(column.data, column.width, moves_[index].to, cells_[index]);
  }
  // Adjacent changes are marked as one range, which usually covers complete leaves.
  RowRange changed;
  auto row_move = moves_.begin();
  const auto extend_range = [&](std::size_t first, std::size_t count) {
    if (first != changed.end) column.mark_moved(std::exchange(changed, {first, first}));
    changed.end += count;
  };
  for (const Shift& shift : shifts_) {
    for (; row_move != moves_.end() && row_move->to < shift.to; ++row_move)
      extend_range(row_move->to, 1);
    extend_range(shift.to, shift.count);
  }
  for (; row_move != moves_.end(); ++row_move) extend_range(row_move->to, 1);
  column.mark_moved(changed);
}

/// Adjusts each group's start by the rows inserted before it, minus the rows removed before it.
void Grouping::shift_starts() {
  std::size_t removed_count = 0;
  std::size_t inserted_count = 0;
  for (std::size_t group = 0; group < starts_.size(); ++group) {
    while (removed_count < vacated_rows_.size() && vacated_rows_[removed_count] < starts_[group])
      ++removed_count;
    while (inserted_count < moves_.size() && moves_[inserted_count].group < group) ++inserted_count;
    starts_[group] += static_cast<std::uint32_t>(inserted_count - removed_count);
  }
}

/// A counting sort by group. Visiting the rows in slot order sorts each group by id.
void Grouping::sort_rows(std::size_t live_count) {
  const auto for_each_live_row = [&](const auto& visit) {
    for (const std::uint32_t row : table_.row_by_slot) {
      if (row < table_.row_count) visit(row);
    }
  };
  std::ranges::fill(starts_, 0);
  for_each_live_row([&](std::uint32_t row) { ++starts_[get_group(row)]; });
  std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), 0U);
  order_.resize(table_.cells.capacity());
  for_each_live_row([&](std::uint32_t row) { order_[starts_[get_group(row)]++] = row; });
  std::shift_right(starts_.begin(), starts_.end(), 1);
  starts_[0] = 0;

  cells_.resize(table_.cells.capacity());
  auto* sorted = reinterpret_cast<std::byte*>(cells_.data());
  for (ColumnStore& column : table_.cells.columns) {
    dispatch_on_width(column.width, [&, order = order_.data(), cells = column.data](auto cell) {
      for (std::size_t row = 0; row < live_count; ++row) {
        store_cell(sorted, sizeof cell, row, load_cell(cells, sizeof cell, order[row]));
      }
    });
    std::copy_n(sorted, live_count * column.width, column.data);
    column.mark_moved({0, live_count});
  }
  table_.index_rows({0, live_count});
  table_.cells.resize(live_count);
}

}  // namespace mka::core
