#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <mka/detail/core/cells.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/state/sketch.hpp>
#include <optional>
#include <vector>

namespace mka::core {

class DenseTable;
class EntityTable;

/// One column's cells in an arena, with their dirty bits and leaf hashes.
class ColumnStore : public ColumnCells {
 public:
  ColumnStore(DenseTable& owner, std::size_t column_index, const ColumnInfo& column_info)
      : table(&owner),
        index(column_index),
        info(&column_info),
        width(get_cell_width(column_info.type)) {}

  DenseTable* table;
  std::size_t index;
  const ColumnInfo* info;
  std::size_t width;

  std::uint64_t get(std::size_t row) const { return load_cell(data, width, row); }
  void set(std::size_t row, std::uint64_t raw) {
    store_cell(data, width, row, raw);
    mark_dirty(row);
  }

  void reserve_dirty_bits(std::size_t capacity);

  enum class Hashing : std::uint8_t {
    later,
    now,
    now_with_prefetch,  ///< Prefetches the next leaf while it hashes.
  };

  /// Marks `range` as written, and hashes the leaves that it fully covers if `hashing` requests it.
  /// Concurrent calls are safe for disjoint ranges.
  void mark_written(RowRange range, Hashing hashing = Hashing::later) {
    mark_range(range, write_flags, hashing);
  }
  /// Marks `range` dirty for hashing only: moved or removed rows don't affect indices.
  void mark_moved(RowRange range) { mark_range(range, 0, Hashing::later); }

  bool is_row_dirty(std::size_t row) const;

  /// Calls `visit(leaf)` for each leaf that has any of `flags`.
  template <class Visit>
  void for_each_leaf(std::uint8_t flags, const Visit& visit) const {
    if (is_dirty == 0) return;
    for (std::size_t first = 0; first < leaf_flags_.size(); first += 8) {
      std::uint64_t packed_flags = 0;
      std::memcpy(&packed_flags, &leaf_flags_[first], 8);
      if ((packed_flags & std::uint64_t{0x0101010101010101} * flags) == 0) continue;
      for (std::size_t leaf = first; leaf < first + 8; ++leaf) {
        if ((leaf_flags_[leaf] & flags) != 0) visit(leaf);
      }
    }
  }

  /// Calls `visit(row)`, in order, for each row that may have been written since `mark_indexed`.
  template <class Visit>
  void for_each_unindexed_row(const Visit& visit) const {
    for_each_leaf(leaf_flag::unindexed, [&](std::size_t leaf) {
      const RowRange range = get_leaf_range(leaf);
      const bool is_leaf_dirty = (leaf_flags_[leaf] & leaf_flag::all_rows) != 0;
      for (std::size_t first = range.first; first < range.end; first += 32) {
        for (std::uint32_t bits = is_leaf_dirty ? ~0U : row_bits_[first / 32]; bits != 0;
             bits &= bits - 1) {
          const std::size_t row = first + static_cast<std::size_t>(std::countr_zero(bits));
          if (row < range.end) visit(row);
        }
      }
    });
  }
  void mark_indexed();

  /// In a `Ref` column, finds the first row with a value of at least `limit`, among the leaves
  /// written since the last call.
  std::optional<std::size_t> find_invalid_ref(std::size_t limit);

  const std::byte* get_leaf_cells(std::size_t leaf) const {
    return data + get_leaf_range(leaf).first * width;
  }
  void hash_leaf(std::size_t leaf, const std::byte* next);
  /// Returns the hash of `leaf` as of the last `update_digest`.
  std::uint64_t get_leaf_hash(std::size_t leaf) const { return hashes_[leaf].in_digest.hash; }
  /// Updates `digest` with the hashes of the dirty leaves.
  void update_digest(ColumnDigest& digest);
  /// Starts maintaining the sketch, without which `update_buckets` does nothing.
  void enable_sketch();
  void update_buckets(ColumnDigest& digest);
  void clear_dirty_bits();

 private:
  static constexpr std::uint8_t write_flags = leaf_flag::unindexed | leaf_flag::unchecked;

  struct LeafHashes {
    CellsDigest latest;
    CellsDigest in_digest;
  };

  RowRange get_leaf_range(std::size_t leaf) const;
  void mark_range(RowRange range, std::uint8_t flags, Hashing hashing);

  std::vector<std::uint32_t> row_bits_;
  std::vector<std::uint8_t> leaf_flags_;
  std::vector<LeafHashes> hashes_;
  std::optional<ColumnSketch> sketch_;
};

}  // namespace mka::core
