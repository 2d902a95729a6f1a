#include "mirror_column.hpp"

#include <algorithm>
#include <cstring>
#include <mka/internal/checkpoint_builder.hpp>
#include <utility>

namespace mka::attached {
namespace {

template <class Cell>
Cell load_unaligned_cell(const std::byte* address, Cell /*type*/) {
  Cell cell;
  std::memcpy(&cell, address, sizeof cell);
  return cell;
}

}  // namespace

const std::byte* MirrorColumn::read(RowRange range, std::byte* scratch) const {
  if (range.size() == 0) return scratch;
  if (range.first / leaf_rows == (range.end - 1) / leaf_rows) return cells_.get_row(range.first);
  cells_.copy_rows(range, scratch);
  return scratch;
}

void MirrorColumn::read_all(std::vector<std::uint64_t>& raw_values) const {
  raw_values.resize(cells_.size());
  dispatch_on_width(cells_.get_width(), [&](auto type) {
    for (std::size_t leaf = 0; leaf < cells_.get_page_count(); ++leaf) {
      const RowRange range = detail::get_leaf_range(cells_.size(), leaf);
      const std::byte* const cells = cells_.get_row(range.first);
      std::uint64_t* const out = &raw_values[range.first];
      for (std::size_t index = 0; index < range.size(); ++index)
        out[index] = load_unaligned_cell(cells + index * sizeof type, type);
    }
  });
}

bool MirrorColumn::equals(std::size_t first_row, std::span<const std::uint64_t> raw_values) const {
  return dispatch_on_width(cells_.get_width(), [&]<class Cell>(Cell type) {
    Cell differences = 0;
    while (!raw_values.empty() && differences == 0) {
      const std::size_t count = std::min(raw_values.size(), leaf_rows - first_row % leaf_rows);
      const std::byte* const cells = cells_.get_row(first_row);
      for (std::size_t index = 0; index < count; ++index) {
        differences |= static_cast<Cell>(static_cast<Cell>(raw_values[index]) ^
                                         load_unaligned_cell(cells + index * sizeof type, type));
      }
      first_row += count;
      raw_values = raw_values.subspan(count);
    }
    return differences == 0;
  });
}

bool MirrorColumn::has_cells(RowRange range, const std::byte* cells) const {
  if (range.end > cells_.size()) return false;
  for (std::size_t row = range.first, count = 0; row < range.end; row += count) {
    count = std::min(range.end - row, leaf_rows - row % leaf_rows);
    const std::byte* const expected = cells + (row - range.first) * get_width();
    if (std::memcmp(cells_.get_row(row), expected, count * get_width()) != 0) return false;
  }
  return true;
}

void MirrorColumn::splice(std::span<const RowRun> runs, std::size_t row_count,
                          ColumnDigest& digest) {
  cells_.splice(runs, row_count);
  for (std::size_t leaf = cells_.get_page_count(); leaf < leaf_digests_.size(); ++leaf) {
    digest.replace_leaf(leaf * leaf_rows / chunk_rows, leaf_digests_[leaf], {});
    if (sketch_) sketch_->hash_leaf(leaf, nullptr, cells_.get_width(), 0);
  }
  if (sketch_) sketch_->reserve(row_count);
  digest.chunks.resize(count_chunks(row_count));
  leaf_digests_.resize(cells_.get_page_count());
  has_unhashed_leaves_ = true;
}

/// Stores `load(index)` at the row `get_row(index)`, for each index below `count`.
template <class GetRow, class Load>
void MirrorColumn::write_cells(std::size_t count, const GetRow get_row, const Load load) {
  using Cell = decltype(load(0));
  std::byte* const page = cells_.edit_row(get_row(0) / leaf_rows * leaf_rows);
  has_unhashed_leaves_ = true;
  if (changes.has_overflowed || changes.limit == 0) {
    changes.has_overflowed = true;
    for (std::size_t index = 0; index < count; ++index) {
      const Cell cell = load(index);
      std::memcpy(page + get_row(index) % leaf_rows * sizeof cell, &cell, sizeof cell);
    }
    return;
  }
  const std::size_t logged_count = changes.cells.size();
  changes.cells.resize(logged_count + count);
  CellChange* next = &changes.cells[logged_count];
  for (std::size_t index = 0; index < count; ++index) {
    const auto row = static_cast<std::uint32_t>(get_row(index));
    std::byte* const address = page + row % leaf_rows * sizeof(Cell);
    const Cell after = load(index);
    const Cell before = load_unaligned_cell(address, after);
    if (before == after) continue;
    std::memcpy(address, &after, sizeof after);
    *next++ = {before, after, row};
  }
  changes.cells.resize(static_cast<std::size_t>(next - changes.cells.data()));
  changes.has_overflowed = changes.cells.size() > changes.limit;
}

void MirrorColumn::update_cells(std::size_t first_row, std::span<const std::uint64_t> raw_values) {
  if (equals(first_row, raw_values)) return;
  dispatch_on_width(cells_.get_width(), [&]<class Cell>(Cell /*type*/) {
    write_cells(
        raw_values.size(), [=](std::size_t index) { return first_row + index; },
        [=](std::size_t index) { return static_cast<Cell>(raw_values[index]); });
  });
}

void MirrorColumn::update_cells(std::span<const std::uint32_t> rows,
                                std::span<const std::uint64_t> raw_values) {
  dispatch_on_width(cells_.get_width(), [&]<class Cell>(Cell /*type*/) {
    const auto load = [=](std::size_t index) { return static_cast<Cell>(raw_values[index]); };
    std::size_t equal_count = 0;
    while (equal_count < rows.size() && get(rows[equal_count]) == load(equal_count)) ++equal_count;
    if (equal_count < rows.size())
      write_cells(rows.size(), [=](std::size_t index) { return rows[index]; }, load);
  });
}

void MirrorColumn::copy_members(std::span<const std::uint32_t> rows, std::byte* const* items,
                                std::ptrdiff_t offset) {
  const auto get_row = [=](std::size_t index) { return rows[index]; };
  if (is_boolean_) {
    return write_cells(rows.size(), get_row, [=](std::size_t index) {
      return static_cast<std::uint8_t>(items[index][offset] != std::byte{0});
    });
  }
  dispatch_on_width(cells_.get_width(), [&](auto type) {
    write_cells(rows.size(), get_row, [=](std::size_t index) {
      return load_unaligned_cell(items[index] + offset, type);
    });
  });
}

bool MirrorColumn::hash_leaves(ColumnDigest& digest) {
  if (!std::exchange(has_unhashed_leaves_, false)) return false;
  for (std::size_t leaf = 0; leaf < leaf_digests_.size(); ++leaf) {
    if (!cells_.take_modified_flag(leaf)) continue;
    const RowRange range = detail::get_leaf_range(cells_.size(), leaf);
    const std::byte* const cells = cells_.get_row(range.first);
    const std::byte* const next = range.end < cells_.size() ? cells_.get_row(range.end) : nullptr;
    const CellsDigest current =
        sketch_ ? sketch_->hash_leaf(leaf, cells, cells_.get_width(), range.size(), next)
                : mka::hash_leaves(cells, cells_.get_width(), range, next);
    digest.replace_leaf(range.first / chunk_rows, std::exchange(leaf_digests_[leaf], current),
                        current);
  }
  has_unfolded_leaves_ = true;
  return true;
}

void MirrorColumn::enable_sketch() {
  sketch_.emplace().reserve(cells_.size());
  for (std::size_t leaf = 0; leaf < leaf_digests_.size(); ++leaf) {
    const RowRange range = detail::get_leaf_range(cells_.size(), leaf);
    sketch_->hash_leaf(leaf, cells_.get_row(range.first), cells_.get_width(), range.size());
  }
  std::vector<CellsDigest> baseline;
  sketch_->apply_changes(baseline);
}

void MirrorColumn::fold_buckets(ColumnDigest& digest) {
  if (std::exchange(has_unfolded_leaves_, false) && sketch_) sketch_->apply_changes(digest.buckets);
}

}  // namespace mka::attached
