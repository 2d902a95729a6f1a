#pragma once

#include <array>
#include <mka/detail/core/call.hpp>
#include <mka/detail/state/digest.hpp>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "store/lists.hpp"
#include "store/sorted_rows.hpp"

namespace mka::core {

class EntityTable;

/// A variable, relation or timer table. Each write updates its digest incrementally.
class KeyedTable {
 public:
  /// `targets` has the table that each column refers to, or null.
  KeyedTable(const TableInfo& table_info, std::vector<EntityTable*> targets, bool is_frozen,
             Clock& store_clock, TableDigest& digest);

  const TableInfo& info;
  Clock& clock;
  bool is_dirty = true;  ///< Modified since the table was last hashed.
  bool has_buckets = false;
  /// Rows move in memory, so a debugger sets its watchpoint on `watchpoint_value`. It is a copy of
  /// one cell of the row whose key has this hash, or `absent_row_value`.
  std::optional<std::uint64_t> watchpoint_key;
  std::size_t watchpoint_column = 0;
  std::uint64_t watchpoint_value = 0;
  static constexpr std::uint64_t absent_row_value = 0xFFF7'AB5E'17C0'FFEE;

  const SortedRows& get_rows() const { return rows_; }
  /// Returns the index of `column` among the words of a row.
  std::size_t get_word_index(std::size_t column) const;
  const SortedRows& get_reversed_rows() const { return reversed_; }
  std::span<const Edge> get_edges(std::uint32_t row, bool is_reversed) const;
  /// Returns null unless the table is a list variable.
  const Lists* get_lists() const { return lists_ ? &*lists_ : nullptr; }

  void put(Key key, const std::uint64_t* values);
  /// Like `put`, but doesn't validate references. The row must come from a valid state.
  void put_unchecked(Key key, const std::uint64_t* values);
  bool erase(Key key);
  void apply_effect(const Effect& effect);

  /// Returns whether deleting an entity of `table` can remove rows of this table.
  bool depends_on(const EntityTable& table) const;
  /// Erases the rows that entity `id` of `table` owns, and the links to it.
  void erase_entity_rows(const EntityTable& table, std::uint64_t id);
  /// Erases rows that were written for entities that aren't alive, and rebuilds a frozen relation.
  void apply_pending_changes();

  /// Copies `table` of `view`. Throws `ErrorKind::damaged` unless its keys are strictly ascending.
  void load(const StateView& view, std::size_t table);
  void read_column(std::size_t column, RowRange range, std::byte* out) const;
  void overwrite_cell(std::size_t column, std::size_t row, std::uint64_t raw);
  void rebuild_indices();
  /// Sets `keys` to those changed since the last call. Returns false if that list is incomplete.
  bool drain_changed_keys(std::vector<std::pair<std::uint64_t, std::uint64_t>>& keys);

 private:
  struct SparseRows {
    std::vector<std::uint32_t> starts;
    std::vector<Edge> edges;
  };
  struct LeafStart {
    const SortedNode* leaf;
    std::size_t row;
  };

  void record_row_change(const std::uint64_t* row, bool is_added);
  void build_sparse_rows();
  std::pair<const SortedNode*, std::size_t> locate_row(std::size_t row) const;

  std::vector<EntityTable*> targets_;
  std::size_t key_count_;
  std::size_t owner_count_;  // The number of leading columns whose entities own the row.
  bool is_frozen_;
  TableDigest& digest_;
  SortedRows rows_;
  SortedRows reversed_;
  std::array<SparseRows, 2> sparse_;
  bool has_stale_edges_ = false;
  std::vector<Key> unverified_keys_;  // Written while an owner wasn't alive.
  std::optional<Lists> lists_;
  bool is_tracking_changes_ = false;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> changed_keys_;

  // Only the state view accesses rows by index, so this directory is built lazily.
  mutable std::mutex directory_mutex_;
  mutable std::uint64_t directory_version_ = ~std::uint64_t{0};
  mutable std::vector<LeafStart> directory_;
};

}  // namespace mka::core
