#include "store/column_store.hpp"

#include <format>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/numbers.hpp>
#include <stdexcept>

#include "store/dense_table.hpp"

namespace mka::core {
namespace {

constexpr std::size_t words_per_leaf = leaf_rows / 32;
constexpr std::uint8_t any_rows = leaf_flag::some_rows | leaf_flag::all_rows;

}  // namespace

void ColumnStore::reserve_dirty_bits(std::size_t capacity) {
  const std::size_t leaf_count = ceil_div(capacity, leaf_rows);
  row_bits_.resize(leaf_count * words_per_leaf);
  leaf_flags_.resize(ceil_div(leaf_count, 8) * 8);
  hashes_.resize(leaf_count);
  if (sketch_) sketch_->reserve(capacity);
  dirty_row_bits = row_bits_.data();
  leaf_flags = leaf_flags_.data();
}

RowRange ColumnStore::get_leaf_range(std::size_t leaf) const {
  return {std::min(leaf * leaf_rows, table->size()),
          std::min((leaf + 1) * leaf_rows, table->size())};
}

void ColumnStore::mark_range(RowRange range, std::uint8_t flags, Hashing hashing) {
  if (range.first >= range.end) return;
  set_shared_bits(is_dirty, std::uint8_t{1});
  for (std::size_t leaf = range.first / leaf_rows; leaf * leaf_rows < range.end; ++leaf) {
    const std::size_t first = std::max(range.first, leaf * leaf_rows);
    const std::size_t end = std::min(range.end, (leaf + 1) * leaf_rows);
    if (first == leaf * leaf_rows && end >= get_leaf_range(leaf).end) {
      leaf_flags_[leaf] |= flags | leaf_flag::all_rows | leaf_flag::unhashed;
      if (hashing != Hashing::later)
        hash_leaf(leaf, hashing == Hashing::now ? nullptr : get_leaf_cells(leaf + 1));
      continue;
    }
    set_shared_bits<std::uint8_t>(leaf_flags_[leaf],
                                  flags | leaf_flag::some_rows | leaf_flag::unhashed);
    for (std::size_t row = first; row < end;) {
      const std::size_t count = std::min(32 - row % 32, end - row);
      set_shared_bits(row_bits_[row / 32], ~0U >> (32 - count) << row % 32);
      row += count;
    }
  }
}

bool ColumnStore::is_row_dirty(std::size_t row) const {
  return (leaf_flags_[row / leaf_rows] & leaf_flag::all_rows) != 0 ||
         (row_bits_[row / 32] >> row % 32 & 1) != 0;
}

void ColumnStore::mark_indexed() {
  if (is_dirty == 0) return;
  for (std::uint8_t& flags : leaf_flags_) flags &= ~leaf_flag::unindexed;
}

std::optional<std::size_t> ColumnStore::find_invalid_ref(std::size_t limit) {
  const auto* refs = reinterpret_cast<const std::uint32_t*>(data);
  std::optional<std::size_t> invalid_row;
  for_each_leaf(leaf_flag::unchecked, [&](std::size_t leaf) {
    leaf_flags_[leaf] &= ~leaf_flag::unchecked;
    const RowRange range = get_leaf_range(leaf);
    std::uint32_t highest = 0;
    run_with_active_isa([&] {
      std::uint32_t maximum = 0;
      for (std::size_t row = range.first; row < range.end; ++row)
        maximum = std::max(maximum, refs[row]);
      highest = maximum;
    });
    for (std::size_t row = range.first; highest >= limit && !invalid_row; ++row) {
      if (refs[row] >= limit) invalid_row = row;
    }
  });
  return invalid_row;
}

void ColumnStore::hash_leaf(std::size_t leaf, const std::byte* next) {
  if (sketch_) {
    hashes_[leaf].latest =
        sketch_->hash_leaf(leaf, get_leaf_cells(leaf), width, get_leaf_range(leaf).size(), next);
  } else if (!info->local) {
    hashes_[leaf].latest = hash_leaves(get_leaf_cells(leaf), width, get_leaf_range(leaf), next);
  }
  leaf_flags_[leaf] &= ~leaf_flag::unhashed;
}

void ColumnStore::update_digest(ColumnDigest& digest) {
  if (info->local) return;
  digest.chunks.reserve(count_chunks(table->capacity()));
  for_each_leaf(any_rows, [&](std::size_t leaf) {
    auto& [latest, in_digest] = hashes_[leaf];
    digest.replace_leaf(leaf * leaf_rows / chunk_rows, in_digest, latest);
    in_digest = latest;
  });
  digest.chunks.resize(count_chunks(table->size()));
}

void ColumnStore::enable_sketch() {
  if (!info->local) sketch_.emplace(data, width, table->size()).reserve(hashes_.size() * leaf_rows);
}

void ColumnStore::update_buckets(ColumnDigest& digest) {
  if (sketch_) sketch_->apply_changes(digest.buckets);
}

void ColumnStore::clear_dirty_bits() {
  if (is_dirty == 0) return;
  for_each_leaf(leaf_flag::some_rows, [&](std::size_t leaf) {
    std::fill_n(&row_bits_[leaf * words_per_leaf], words_per_leaf, 0);
  });
  std::ranges::fill(leaf_flags_, 0);
  is_dirty = 0;
}

void throw_ref_range_error(const ColumnCells& column, std::uint32_t row) {
  const auto& cells = static_cast<const ColumnStore&>(column);
  throw std::out_of_range(std::format("{}.{}: row {} is out of range [0, {})",
                                      cells.table->info.name, cells.info->name, row,
                                      column.fixed_row_count));
}

void throw_element_range_error(std::span<void* const> elements, std::size_t index) {
  const auto& first = static_cast<const ColumnStore&>(*static_cast<ColumnCells*>(elements[0]));
  throw std::out_of_range(std::format("{}.{}: element {} is out of range [0, {})",
                                      first.table->info.name, get_array_prefix(first.info->name),
                                      index, elements.size()));
}

}  // namespace mka::core
