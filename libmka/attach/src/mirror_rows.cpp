// Matches a table's items to the rows of the last capture, and compares their members.

#include <algorithm>
#include <array>
#include <format>

#include "mirror.hpp"

namespace mka::attached {

/// Updates the table's items, its row order, and all columns but those that need a getter.
void Mirror::capture_rows(std::size_t table, void* game) {
  MirrorTable& mirrored = tables_[table];
  const DescribedTable& described = definition_.tables[table];
  const ItemList::Addresses previous_addresses = mirrored.items.get_address_array();
  collect_items(table, game);
  const std::size_t row_count = mirrored.items.size();
  if (!mirrored.has_offsets && row_count > 0) find_member_offsets(table);

  MirrorTable::Column* const key =
      described.source->key ? &mirrored.columns[described.key_column] : nullptr;
  const bool has_raw_key = key != nullptr && key->source == CellSource::raw_member;
  const bool has_key_getter = key != nullptr && described.source->key->get;
  if (has_key_getter && !has_raw_key && keys_.empty()) read_keys(table);
  mirrored.is_realigned = reads_all_cells_ || first_rows_ != mirrored.first_rows ||
                          (described.owner && tables_[*described.owner].is_realigned) ||
                          (key != nullptr && !has_raw_key && !key->cells.equals(0, keys_)) ||
                          (key == nullptr && previous_addresses && mirrored.has_moved_items);

  // Most captures move no row, so a raw key is only checked as one of the members.
  const std::size_t compared_count =
      mirrored.is_realigned ? 0 : compare_items(table, 0, has_raw_key);
  mirrored.is_realigned = mirrored.is_realigned || compared_count < row_count;
  if (!mirrored.is_realigned) return;
  if (has_raw_key) read_keys(table);
  if (key != nullptr && keys_.empty()) {
    key->cells.read_all(keys_);
    keys_.resize(row_count);
  }
  splice_rows(table, previous_addresses);
  compare_items(table, compared_count, false);
  for (std::size_t column = 0; column < described.first_field; ++column) {
    if (mirrored.columns[column].source == CellSource::position)
      update_position_cells({table, column});
  }
  if (key == nullptr) return;
  for (std::size_t first = 0; first < row_count && !has_raw_key; first += leaf_rows)
    key->cells.update_cells(
        first, std::span(keys_).subspan(first, std::min(leaf_rows, row_count - first)));
}

void Mirror::find_member_offsets(std::size_t table) {
  MirrorTable& mirrored = tables_[table];
  auto* const item = static_cast<std::byte*>(mirrored.items.at(0));
  std::vector<RowCopy::Member> members;
  for (std::size_t index = 0; index < mirrored.columns.size(); ++index) {
    const layout::Column* source = definition_.tables[table].find_source_column(index);
    if (source == nullptr || !source->member.has_fixed_offset) continue;
    MirrorTable::Column& column = mirrored.columns[index];
    column.offset = static_cast<std::byte*>(source->member.get_address(item)) - item;
    if (column.source == CellSource::raw_member || column.source == CellSource::member)
      members.push_back({index, *column.offset, source->member.size});
  }
  if (!members.empty()) mirrored.row_copy.emplace(*pool_, members);
  mirrored.has_offsets = true;
}

/// Moves the rows of the last capture to the positions of their items. `keys_` has the new keys.
void Mirror::splice_rows(std::size_t table, const ItemList::Addresses& previous_addresses) {
  MirrorTable& mirrored = tables_[table];
  const DescribedTable& described = definition_.tables[table];
  TableRows before{mirrored.first_rows};
  TableRows after{first_rows_};
  const bool is_keyed = described.is_keyed();
  const bool is_aligned_by_address =
      !described.source->key && !described.owner && mirrored.items.get_address_array();
  const bool uses_addresses = is_aligned_by_address && previous_addresses;
  if (is_keyed) mirrored.columns[described.key_column].cells.read_all(previous_keys_);
  if (uses_addresses) {
    previous_keys_.clear();
    for (const void* item : *previous_addresses)
      previous_keys_.push_back(reinterpret_cast<std::uintptr_t>(item));
    keys_ = mirrored.items.list_identities();
  }
  if (is_keyed || uses_addresses) {
    before.identities = previous_keys_;
    after.identities = keys_;
  }
  const MirrorTable* const owner = described.owner ? &tables_[*described.owner] : nullptr;
  const std::vector<RowRun> owner_runs = owner != nullptr && owner->splice
                                             ? *owner->splice
                                             : make_unmoved_runs(first_rows_.size() - 1);
  std::vector<RowRun> runs = align_rows(before, after, owner_runs);
  // If no address remains, the container has probably reallocated its items.
  const bool has_common_address = uses_addresses && !runs.empty();
  if (uses_addresses && !has_common_address)
    runs = align_rows({before.first_rows}, {after.first_rows}, owner_runs);

  TableDigest& digest = digest_.tables[table];
  const std::size_t row_count = mirrored.items.size();
  mirrored.first_rows = first_rows_;
  const bool is_unmoved = are_rows_unmoved(runs, digest.rows, row_count);
  if (!definition_.is_restorable || !is_aligned_by_address) {
    mirrored.object_numbers.reset();
  } else if (!is_unmoved || !has_common_address || !mirrored.object_numbers) {
    mirrored.object_numbers = update_object_numbers(
        has_common_address ? mirrored.object_numbers : nullptr,
        described.source->has_custom_rebuild ? trim_displaced_runs(runs) : runs, row_count);
  }
  if (is_unmoved) return;
  if (is_keyed)
    for_each_new_range(runs, row_count, [&](RowRange) { mirrored.has_unchecked_keys = true; });
  digest.rows = row_count;
  for (std::size_t column = 0; column < mirrored.columns.size(); ++column)
    mirrored.columns[column].cells.splice(runs, row_count, digest.columns[column]);
  if (mirrored.row_copy) mirrored.row_copy->splice(runs, mirrored.items);
  mirrored.splice = std::move(runs);
}

/// Compares the items from `first_row` with the row copy, and updates it and the raw members'
/// columns. If `stops_at_key`, it stops before a block in which a key differs. Returns where it
/// stopped.
std::size_t Mirror::compare_items(std::size_t table, std::size_t first_row, bool stops_at_key) {
  MirrorTable& mirrored = tables_[table];
  const std::size_t row_count = mirrored.items.size();
  for (std::size_t first = first_row; first < row_count && mirrored.row_copy;
       first += rows_per_block) {
    mirrored.row_copy->compare(mirrored.items, {first, std::min(row_count, first + rows_per_block)},
                               differences_);
    if (differences_.count == 0) continue;
    if (stops_at_key && differences_.columns.front() == definition_.tables[table].key_column)
      return first;
    const auto rows = std::span(differences_.rows).first(differences_.count);
    for (const std::size_t index : differences_.columns) {
      MirrorTable::Column& column = mirrored.columns[index];
      if (column.source == CellSource::raw_member) {
        column.cells.copy_members(rows, differences_.items.data(), *column.offset);
      } else {
        column.stale_rows.append_range(rows);
      }
    }
    mirrored.row_copy->update(differences_);
  }
  return row_count;
}

/// Computes a generated column: an owner's key, or the position within a list.
void Mirror::update_position_cells(ColumnRef column_ref) {
  const DescribedTable& described = definition_.tables[column_ref.table];
  const auto& first_rows = tables_[column_ref.table].first_rows;
  const bool is_position = column_ref.column == described.owner_key_count;
  const MirrorColumn* owner_key = is_position || schema().tables[*described.owner].keys == 0
                                      ? nullptr
                                      : &get_column({*described.owner, column_ref.column});
  std::array<std::uint64_t, leaf_rows> raw_values;
  for (std::size_t owner = 0; owner + 1 < first_rows.size(); ++owner) {
    const std::uint64_t key = owner_key == nullptr ? owner : owner_key->get(owner);
    for (std::size_t row = first_rows[owner]; row < first_rows[owner + 1]; ++row) {
      const std::size_t index = row % leaf_rows;
      raw_values[index] = is_position ? row - first_rows[owner] : key;
      if (index + 1 == leaf_rows || row + 1 == first_rows.back())
        get_column(column_ref).update_cells(row - index, std::span(raw_values).first(index + 1));
    }
  }
}

void Mirror::require_unique_keys(std::size_t table) {
  MirrorTable& mirrored = tables_[table];
  get_column({table, definition_.tables[table].key_column}).read_all(keys_);
  for (std::size_t owner = 0; owner + 1 < mirrored.first_rows.size(); ++owner) {
    const RowRange range{mirrored.first_rows[owner], mirrored.first_rows[owner + 1]};
    // Fast path: strictly increasing ids, which most games have, are unique.
    const auto keys = std::span(keys_).subspan(range.first, range.size());
    if (std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end()) continue;
    seen_keys_.reset(range.size());
    for (std::size_t row = range.first; row < range.end; ++row) {
      const auto duplicate_row = seen_keys_.insert(keys_[row], row);
      if (!duplicate_row) continue;
      layout::throw_usage_error(
          std::format("{} has {} twice, in rows {} and {}", schema().tables[table].name,
                      format_row(table, row), *duplicate_row, row),
          "Give each item a unique id, or describe the table without a key");
    }
  }
  mirrored.has_unchecked_keys = false;
}

}  // namespace mka::attached
