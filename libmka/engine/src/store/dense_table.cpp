#include "store/dense_table.hpp"

#include <algorithm>
#include <format>
#include <limits>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>

#include <mka/internal/huge_pages.hpp>

namespace mka::core {
namespace {

constexpr std::size_t cache_line = 64;

/// Returns the bytes reserved for `column`: an odd number of cache lines, so that the same row of
/// equally sized columns maps to different cache sets.
std::uint64_t get_column_stride(const ColumnStore& column) {
  const std::uint64_t lines = std::uint64_t{column.table->capacity()} * column.width / cache_line;
  return ((lines + 1) | 1) * cache_line;
}

}  // namespace

DenseTable::DenseTable(const TableInfo& table_info, Arena& arena, std::size_t capacity)
    : info(table_info), arena_(arena), capacity_(std::max<std::size_t>(capacity, 1)) {
  for (const ColumnInfo& column : info.columns) columns.emplace_back(*this, columns.size(), column);
  for (ColumnCells& column : columns) cells_.push_back(&column);
  for (std::size_t first = 0, end = 0; first < columns.size(); first = end) {
    const std::string_view array = get_array_prefix(info.columns[first].name);
    while (end < columns.size() && get_array_prefix(info.columns[end].name) == array) ++end;
    columns[first].elements = std::span(cells_).subspan(first, end - first);
  }
  arena.add(*this);
}

bool DenseTable::grow_capacity(std::size_t row_count) {
  if (row_count > max_rows) {
    throw Error(ErrorKind::game,
                std::format("table '{}' exceeds the limit of {} rows", info.name, max_rows));
  }
  const bool has_grown = row_count > capacity_;
  while (capacity_ < row_count) capacity_ *= 2;
  return has_grown;
}

bool DenseTable::reserve(std::size_t row_count) {
  const bool has_grown = grow_capacity(row_count);
  if (has_grown) arena_.reallocate();
  return has_grown;
}

void DenseTable::resize(std::size_t row_count) {
  reserve(row_count);
  const RowRange changed{std::min(row_count, size_), std::max(row_count, size_)};
  size_ = changed.end;
  for (ColumnStore& column : columns) column.mark_moved(changed);
  size_ = row_count;
}

void DenseTable::append(std::span<const std::uint64_t> values) {
  if (grow_capacity(size_ + 1)) arena_.reallocate();
  for (ColumnStore& column : columns) column.set(size_, values[column.index]);
  ++size_;
}

void Arena::reallocate() {
  std::uint64_t total = 0;
  for (const DenseTable* table : tables_) {
    for (const ColumnStore& column : table->columns) total += get_column_stride(column);
  }
  const std::size_t alignment =
      total >= 2 * detail::huge_page_bytes ? detail::huge_page_bytes : cache_line;
  std::size_t allocated_bytes = static_cast<std::size_t>(total) + alignment;
  // calloc leaves large blocks untouched, so unused capacity costs no memory.
  std::unique_ptr<void, FreeDeleter> memory(total < std::numeric_limits<std::size_t>::max() / 2
                                                ? std::calloc(allocated_bytes, 1)
                                                : nullptr);
  if (!memory) {
    throw Error(ErrorKind::system,
                std::format("cannot allocate {} MB for the world's tables", total / 1'000'000),
                "Close other programs, or use a smaller world");
  }
  byte_count_ = static_cast<std::size_t>(total);
  void* start = memory.get();
  std::align(alignment, byte_count_, start, allocated_bytes);
  detail::advise_huge_pages(start, byte_count_);
  auto* next = static_cast<std::byte*>(start);
  for (DenseTable* table : tables_) {
    for (ColumnStore& column : table->columns) {
      std::copy_n(column.data, table->size() * column.width, next);
      column.data = next;
      column.reserve_dirty_bits(table->capacity());
      next += get_column_stride(column);
    }
  }
  memory_ = std::move(memory);
}

}  // namespace mka::core
