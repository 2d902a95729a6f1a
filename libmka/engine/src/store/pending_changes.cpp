// The end of a step: creations, deletions, regrouping and index maintenance.

#include <format>
#include <mka/error.hpp>

#include "store/store.hpp"

namespace mka::core {
namespace {

std::uint64_t compute_checksum(const SortedRows& rows) {
  std::uint64_t sum = 0;
  rows.for_each(
      [&](std::span<const std::uint64_t> row) { sum = sum * 31 + hash_bytes(std::as_bytes(row)); });
  return sum;
}

std::uint64_t compute_checksum(const EntityTable& table) {
  return hash_bytes(std::as_bytes(table.row_by_slot)) +
         3 * hash_bytes(std::as_bytes(table.group_starts)) + compute_checksum(table.archived);
}

}  // namespace

void Store::validate_refs() {
  for (const RefColumn& ref : refs_) {
    const auto row = ref.column->find_invalid_ref(ref.target->row_count);
    if (!row) continue;
    throw Error(ErrorKind::game,
                std::format("{}.{} at row {} was set to row {}, which {} doesn't have",
                            ref.column->table->info.name, ref.column->info->name, *row,
                            ref.column->get(*row), ref.column->info->target));
  }
}

/// Computes the transitive closure of cascading deletions. The order of discovery is irrelevant, as
/// each table deletes in order of id.
void Store::resolve_cascades() {
  for (bool has_found = true; has_found;) {
    has_found = false;
    for (const Dependents& dependents : dynamic_) {
      while (const auto id = dependents.table->pop_deletion()) {
        for (const ColumnIndex* index : dependents.cascades) index->destroy_members(*id);
        has_found = true;
      }
    }
  }
}

void Store::apply_changes(std::uint64_t step) {
  bool has_grown = false;
  for (const Dependents& dependents : dynamic_)
    has_grown = dependents.table->grow_for_creations() || has_grown;
  if (has_grown) arenas_.front().reallocate();
  for (const Dependents& dependents : dynamic_) dependents.table->commit_creations();

  validate_refs();
  for (KeyedTable& table : keyed_) table.apply_pending_changes();
  for (ColumnIndex& index : indices_) index.apply_writes();

  resolve_cascades();
  // All rows are archived before any reference is cleared, so that entities deleted in the same
  // step retain their references to each other.
  for (const Dependents& dependents : dynamic_) dependents.table->archive_deleted(step);
  for (const Dependents& dependents : dynamic_) {
    for (const std::uint64_t id : dependents.table->get_deleted_ids()) {
      for (ColumnIndex* index : dependents.own_indices) index->remove_member(id);
      for (ColumnIndex* index : dependents.clears) index->clear_members(id);
      for (KeyedTable* table : dependents.keyed) table->erase_entity_rows(*dependents.table, id);
    }
  }
}

void Store::compact_rows(Regrouping strategy) {
  for (EntityTable& table : entities_) {
    table.compact_rows(strategy);
    for (ColumnStore& column : table.cells.columns) column.mark_indexed();
  }
}

void Store::build_indices() {
  for (EntityTable& table : entities_) table.rebuild_indices();
  for (ColumnIndex& index : indices_) index.rebuild();
  for (KeyedTable& table : keyed_) table.rebuild_indices();
}

std::optional<std::string> Store::rebuild_indices() {
  const auto compute_checksums = [this] {
    std::vector<std::pair<std::string, std::uint64_t>> all;
    for (const EntityTable& table : entities_)
      all.emplace_back(table.cells.info.name, compute_checksum(table));
    for (const KeyedTable& table : keyed_)
      all.emplace_back(table.info.name, compute_checksum(table.get_reversed_rows()));
    for (ColumnIndex& index : indices_) {
      all.emplace_back(index.get_column().table->info.name + "." + index.get_column().info->name,
                       compute_checksum(index.get_pairs()));
    }
    return all;
  };
  const auto maintained = compute_checksums();
  build_indices();
  const auto rebuilt = compute_checksums();
  const auto mismatch = std::ranges::mismatch(maintained, rebuilt).in1;
  return mismatch == maintained.end() ? std::nullopt : std::optional(mismatch->first);
}

void apply_effect(const Effect& effect) {
  if (effect.kind != Effect::Kind::destroy)
    return static_cast<KeyedTable*>(effect.target)->apply_effect(effect);
  static_cast<EntityTable*>(static_cast<TableRows*>(effect.target))->destroy(effect.key.first);
}

}  // namespace mka::core
