#include "store/entity_table.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <mka/detail/state/digest.hpp>
#include <utility>

namespace mka::core {
namespace {

constexpr std::uint32_t no_row = std::numeric_limits<std::uint32_t>::max();
constexpr std::size_t initial_change_capacity = 256;  // Creations or deletions per step.

}  // namespace

EntityTable::EntityTable(DenseTable& table) : cells(table) {
  table.entities = this;
  if (table.info.kind == TableKind::fixed) return;
  staged_.reserve(initial_change_capacity * table.columns.size());
  deletion_requests_.reserve(initial_change_capacity);
  deleted_ids_.reserve(initial_change_capacity);
  deleted_rows_.reserve(initial_change_capacity);
  archive_row_.reserve(table.columns.size() + 1);
}

std::uint64_t EntityTable::create(std::span<std::uint64_t>& values) {
  const std::size_t staged_count = staged_.size() / cells.columns.size();
  const std::size_t free_count = free_slots->size();
  std::uint64_t id =
      make_id(static_cast<std::uint32_t>(slots->size() + staged_count - free_count), 1);
  if (staged_count < free_count) {
    const auto slot =
        static_cast<std::uint32_t>(free_slots->columns[0].get(free_count - 1 - staged_count));
    // The generation skips zero, which is reserved for the null id.
    id = make_id(slot, std::max(get_id_generation(slots->columns[0].get(slot) + 1), 1U));
  }
  staged_.resize(staged_.size() + cells.columns.size());
  values = std::span(staged_).last(cells.columns.size());
  return values[0] = id;
}

std::uint64_t* EntityTable::find_staged(std::uint64_t id) {
  const std::size_t stride = cells.columns.size();
  const std::size_t count = staged_.size() / stride;
  staged_by_slot_.resize(
      std::max({staged_by_slot_.size(), get_slot_capacity(), get_slot_count() + count}));
  for (; indexed_staged_count_ < count; ++indexed_staged_count_) {
    staged_by_slot_[get_id_slot(staged_[indexed_staged_count_ * stride])] =
        static_cast<std::uint32_t>(indexed_staged_count_);
  }
  if (get_id_slot(id) >= staged_by_slot_.size()) return nullptr;
  const std::size_t row = staged_by_slot_[get_id_slot(id)];
  return row < count && staged_[row * stride] == id ? &staged_[row * stride] : nullptr;
}

std::uint64_t EntityTable::hash_pending_changes() const {
  // The sum makes the hash independent of the order of deletion requests.
  std::uint64_t hash = 0;
  for (const std::uint64_t& id : deletion_requests_) hash += hash_key({&id, 1});
  for (const std::uint64_t cell : staged_) hash = hash_key(std::array{hash, cell});
  return hash;
}

std::uint64_t EntityTable::hash_creations() const {
  std::uint64_t hash = 0;
  for (std::size_t offset = 0; offset < staged_.size(); ++offset) {
    if (!cells.columns[offset % cells.columns.size()].info->local)
      hash = mix_bits(hash + staged_[offset] + 1);
  }
  return hash;
}

std::uint64_t EntityTable::hash_deletions() const {
  std::uint64_t hash = 0;
  for (const std::uint64_t id : deletion_requests_) hash += mix_bits(id);
  return hash;
}

bool EntityTable::grow_for_creations() {
  if (staged_.empty()) return false;
  const std::size_t required_rows = cells.size() + staged_.size() / cells.columns.size();
  bool has_grown = false;
  for (DenseTable* table : {&cells, slots, free_slots})
    has_grown = table->grow_capacity(required_rows) || has_grown;
  return has_grown;
}

void EntityTable::commit_creations() {
  deleted_ids_.clear();
  const std::size_t first = cells.size();
  for (std::size_t offset = 0; offset < staged_.size(); offset += cells.columns.size()) {
    const std::uint64_t id = staged_[offset];
    cells.append(std::span(staged_).subspan(offset));
    if (get_id_slot(id) < slots->size()) {
      free_slots->resize(free_slots->size() - 1);
      slots->columns[0].set(get_id_slot(id), get_id_generation(id));
    } else {
      slots->append(std::array{std::uint64_t{1}});
    }
  }
  staged_.clear();
  indexed_staged_count_ = 0;
  refresh_view();
  index_rows({first, row_count});
}

std::optional<std::uint64_t> EntityTable::pop_deletion() {
  while (!deletion_requests_.empty()) {
    const std::uint64_t id = deletion_requests_.back();
    deletion_requests_.pop_back();
    if (!find(id) || is_slot_deleted_[get_id_slot(id)]) continue;
    is_slot_deleted_[get_id_slot(id)] = true;
    deleted_ids_.push_back(id);
    return id;
  }
  return std::nullopt;
}

void EntityTable::archive_deleted(std::uint64_t step) {
  std::ranges::sort(deleted_ids_);
  if (archive == nullptr) return;
  for (const std::uint64_t id : deleted_ids_) {
    archive_row_ = {id, step};
    for (const ColumnStore& column : std::span(cells.columns).subspan(1)) {
      if (!column.info->local) archive_row_.push_back(column.get(row_by_slot_[get_id_slot(id)]));
    }
    archived.insert({id}).first[SortedRows::key_words] = archive->size();
    archive->append(archive_row_);
  }
}

void EntityTable::compact_rows(Regrouping strategy) {
  deleted_rows_.clear();
  for (const std::uint64_t id : deleted_ids_) {
    deleted_rows_.push_back(std::exchange(row_by_slot_[get_id_slot(id)], no_row));
    is_slot_deleted_[get_id_slot(id)] = false;
    free_slots->append(std::array{std::uint64_t{get_id_slot(id)}});
  }
  std::ranges::sort(deleted_rows_);
  if (grouping) {
    grouping->regroup(deleted_rows_, strategy);
  } else {
    fill_holes();
  }
  refresh_view();
}

void EntityTable::fill_holes() {
  std::size_t live_count = cells.size();
  for (auto hole = deleted_rows_.rbegin(); hole != deleted_rows_.rend(); ++hole) {
    if (*hole == --live_count) continue;
    for (ColumnStore& column : cells.columns) column.set(*hole, column.get(live_count));
    index_rows({*hole, *hole + 1});
  }
  if (live_count < cells.size()) cells.resize(live_count);
}

void EntityTable::index_rows(RowRange range) {
  for (std::size_t row = range.first; row < range.end; ++row) {
    row_by_slot_[get_id_slot(ids[row])] = static_cast<std::uint32_t>(row);
  }
}

void EntityTable::replace_rows(std::span<const std::uint64_t> removed_ids,
                               std::span<const std::size_t> reassigned_rows) {
  refresh_view();
  for (const std::uint64_t id : removed_ids) row_by_slot_[get_id_slot(id)] = no_row;
  for (const std::size_t row : reassigned_rows) index_rows({row, row + 1});
}

void EntityTable::replace_archived_rows(std::span<const std::uint64_t> removed_ids,
                                        std::span<const std::size_t> reassigned_rows) {
  for (const std::uint64_t id : removed_ids) archived.erase({id});
  for (const std::size_t row : reassigned_rows) index_archived_row(row);
}

void EntityTable::index_archived_row(std::size_t row) {
  archived.insert({archive->columns[0].get(row)}).first[SortedRows::key_words] = row;
}

void EntityTable::refresh_view() {
  row_count = cells.size();
  if (grouping) group_starts = grouping->get_starts();
  if (slots == nullptr) return;
  ids = reinterpret_cast<const std::uint64_t*>(cells.columns[0].data);
  row_by_slot_.resize(slots->capacity(), no_row);
  is_slot_deleted_.resize(slots->capacity());
  row_by_slot = std::span(row_by_slot_).first(slots->size());
}

void EntityTable::rebuild_indices() {
  if (grouping) grouping->rebuild();
  row_by_slot_.clear();
  refresh_view();
  if (slots != nullptr) index_rows({0, row_count});
  archived.clear();
  for (std::size_t row = 0; archive != nullptr && row < archive->size(); ++row)
    index_archived_row(row);
}

std::uint64_t create_row(std::span<void* const> columns, const std::uint64_t* values) {
  const auto get_column = [&](std::size_t index) -> ColumnStore& {
    return static_cast<ColumnStore&>(*static_cast<ColumnCells*>(columns[index]));
  };
  std::span<std::uint64_t> row;
  const std::uint64_t id = get_column(0).table->entities->create(row);
  for (std::size_t index = 0; index < columns.size(); ++index)
    row[get_column(index).index] = values[index];
  return id;
}

std::optional<std::uint64_t> read_by_id(ColumnCells& column, std::uint64_t id) {
  const auto& cells = static_cast<ColumnStore&>(column);
  EntityTable& table = *cells.table->entities;
  if (const auto row = table.find(id)) return cells.get(*row);
  const std::uint64_t* staged = table.find_staged(id);
  return staged == nullptr ? std::nullopt : std::optional(staged[cells.index]);
}

bool write_by_id(ColumnCells& column, std::uint64_t id, std::uint64_t raw) {
  auto& cells = static_cast<ColumnStore&>(column);
  EntityTable& table = *cells.table->entities;
  if (const auto row = table.find(id)) {
    cells.set(*row, raw);
    return true;
  }
  std::uint64_t* staged = table.find_staged(id);
  if (staged != nullptr) staged[cells.index] = raw;
  return staged != nullptr;
}

}  // namespace mka::core
