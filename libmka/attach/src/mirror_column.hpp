#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/state/sketch.hpp>
#include <optional>
#include <span>
#include <vector>

#include "paged_array.hpp"

namespace mka::attached {

/// The changes to one column that no `ChangeLog` has taken yet.
struct PendingChanges {
  std::size_t limit = 0;  ///< Once `cells` has more, later changes are not logged.
  std::vector<CellChange> cells;
  bool has_overflowed = false;
};

/// One column at the last capture. The rows of each update are ascending, and within one leaf.
class MirrorColumn {
 public:
  MirrorColumn(detail::LeafPool& pool, Type type)
      : cells_(pool, get_cell_width(type)), is_boolean_(type == Type::boolean) {}

  PendingChanges changes;

  std::size_t get_width() const { return cells_.get_width(); }
  std::uint64_t get(std::size_t row) const {
    return load_cell(cells_.get_row(row), cells_.get_width(), 0);
  }
  /// As in `StateView`.
  const std::byte* read(RowRange range, std::byte* scratch) const;
  /// Replaces `raw_values` with those of all rows.
  void read_all(std::vector<std::uint64_t>& raw_values) const;
  /// Returns whether the cells from `first_row` are `raw_values`, which may span several leaves.
  bool equals(std::size_t first_row, std::span<const std::uint64_t> raw_values) const;
  /// Returns whether the rows `range` exist, and are `cells`.
  bool has_cells(RowRange range, const std::byte* cells) const;

  /// Rearranges the rows as `ChangeLog::Splice` specifies.
  void splice(std::span<const RowRun> runs, std::size_t row_count, ColumnDigest& digest);
  /// These two store nothing unless a cell differs, so that other threads may read meanwhile.
  void update_cells(std::size_t first_row, std::span<const std::uint64_t> raw_values);
  void update_cells(std::span<const std::uint32_t> rows, std::span<const std::uint64_t> raw_values);
  /// Copies the cell at `offset` bytes into each of `items`, which correspond to `rows`.
  void copy_members(std::span<const std::uint32_t> rows, std::byte* const* items,
                    std::ptrdiff_t offset);

  /// Hashes the modified leaves into `digest`, and returns whether there were any.
  bool hash_leaves(ColumnDigest& digest);
  std::uint64_t get_leaf_hash(std::size_t leaf) const { return leaf_digests_[leaf].hash; }
  std::shared_ptr<const std::byte> share_leaf(std::size_t leaf) { return cells_.share_page(leaf); }

  /// Creates the sketch that `fold_buckets` reads.
  void enable_sketch();
  /// Updates the buckets of `digest` from the hashed leaves, if the sketch is enabled.
  void fold_buckets(ColumnDigest& digest);

 private:
  template <class GetRow, class Load>
  void write_cells(std::size_t count, GetRow get_row, Load load);

  PagedArray cells_;
  bool is_boolean_;
  bool has_unhashed_leaves_ = false;
  bool has_unfolded_leaves_ = false;
  std::vector<CellsDigest> leaf_digests_;
  std::optional<ColumnSketch> sketch_;
};

}  // namespace mka::attached
