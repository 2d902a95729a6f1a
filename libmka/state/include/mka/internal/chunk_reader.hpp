#pragma once

#include <mka/detail/state/digest.hpp>
#include <mka/state/view.hpp>
#include <span>
#include <vector>

namespace mka {

/// Reads cells from a view into its own scratch buffer. A result is valid until the next read.
class ChunkReader {
 public:
  const std::byte* read(const StateView& view, ColumnRef column, RowRange range) {
    if (scratch_.size() < range.size()) scratch_.resize(range.size());
    return view.read(column, range, reinterpret_cast<std::byte*>(scratch_.data()));
  }

 private:
  std::vector<std::uint64_t> scratch_;
};

/// Calls `visit(row, raw values)` for the first `columns` columns of each row.
template <class Visit>
void for_each_row(const StateView& view, std::size_t table, std::size_t columns,
                  const Visit& visit) {
  const std::size_t rows = view.rows(table);
  std::vector<std::vector<std::uint64_t>> cells(columns);
  std::vector<std::uint64_t> values(columns);
  for (std::size_t chunk = 0; chunk < count_chunks(rows); ++chunk) {
    const RowRange range = get_chunk_range(rows, chunk);
    for (std::size_t column = 0; column < columns; ++column) {
      cells[column] = read_cells(view, {table, column}, range);
    }
    for (std::size_t row = range.first; row < range.end; ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        values[column] = cells[column][row - range.first];
      }
      visit(row, std::span<const std::uint64_t>(values));
    }
  }
}

}  // namespace mka
