#pragma once

#include <cstdint>
#include <mka/detail/core/cells.hpp>
#include <mka/world.hpp>
#include <optional>
#include <span>
#include <vector>

#include "store/dense_table.hpp"
#include "store/grouping.hpp"
#include "store/sorted_rows.hpp"

namespace mka::core {

/// A fixed or dynamic table: its ids, and its pending creations and deletions.
class EntityTable : public TableRows {
 public:
  explicit EntityTable(DenseTable& table);

  DenseTable& cells;
  DenseTable* slots = nullptr;  ///< These three may be null.
  DenseTable* free_slots = nullptr;
  DenseTable* archive = nullptr;
  SortedRows archived{1};  ///< From id to row of the archive.
  std::optional<Grouping> grouping;

  std::size_t get_slot_count() const { return slots == nullptr ? cells.size() : slots->size(); }
  std::size_t get_slot_capacity() const {
    return slots == nullptr ? cells.size() : slots->capacity();
  }

  /// Stages a new row and returns its id. Sets `values` to the row's cells: the id, then zeros.
  std::uint64_t create(std::span<std::uint64_t>& values);
  /// Returns the cells of the staged row `id`, or null.
  std::uint64_t* find_staged(std::uint64_t id);
  void destroy(std::uint64_t id) { deletion_requests_.push_back(id); }
  /// Returns a hash of all pending creations and deletions.
  std::uint64_t hash_pending_changes() const;

  /// These two hash the pending creations (without local cells) and deletions for the write log.
  std::uint64_t hash_creations() const;
  std::uint64_t hash_deletions() const;

  // To apply pending changes, the store calls the next five in order, interleaved across tables.

  /// Returns true if the capacity grew; the caller must then call `Arena::reallocate`.
  bool grow_for_creations();
  void commit_creations();
  /// Marks the next requested live entity as deleted and returns its id, skipping duplicates.
  std::optional<std::uint64_t> pop_deletion();
  void archive_deleted(std::uint64_t step);
  /// Frees the slots of deleted entities, removes their rows, and regroups with `strategy`.
  void compact_rows(Regrouping strategy);
  /// Returns the ids that the last pending changes deleted, in ascending order.
  std::span<const std::uint64_t> get_deleted_ids() const { return deleted_ids_; }

  /// Updates the members of `TableRows`.
  void refresh_view();
  void rebuild_indices();
  /// Updates the slot-to-row map for the rows in `range`.
  void index_rows(RowRange range);
  /// Update the id lookup after a restore in which `removed_ids` left their rows, and
  /// `reassigned_rows` received other ids.
  void replace_rows(std::span<const std::uint64_t> removed_ids,
                    std::span<const std::size_t> reassigned_rows);
  void replace_archived_rows(std::span<const std::uint64_t> removed_ids,
                             std::span<const std::size_t> reassigned_rows);

 private:
  void fill_holes();
  void index_archived_row(std::size_t row);

  std::vector<std::uint32_t> row_by_slot_;
  std::vector<std::uint64_t> staged_;  // Rows to create, one after another.
  // Built lazily by `find_staged`. Valid for the first `indexed_staged_count_` staged rows; other
  // entries are stale.
  std::vector<std::uint32_t> staged_by_slot_;
  std::size_t indexed_staged_count_ = 0;
  std::vector<std::uint64_t> deletion_requests_;
  std::vector<std::uint64_t> deleted_ids_;
  std::vector<bool> is_slot_deleted_;
  std::vector<std::uint32_t> deleted_rows_;
  std::vector<std::uint64_t> archive_row_;
};

}  // namespace mka::core
