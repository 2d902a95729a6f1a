#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/view.hpp>
#include <span>
#include <vector>

namespace mka::diff {

/// The comparable contents of a sequence of rows, in row-major order.
struct RowContents {
  std::span<const std::uint64_t> cells;
  std::size_t column_count = 0;
  std::size_t row_count = 0;

  std::span<const std::uint64_t> get_row(std::size_t row) const {
    return cells.subspan(row * column_count, column_count);
  }
  RowContents slice(RowRange rows) const {
    return {cells.subspan(rows.first * column_count, rows.size() * column_count), column_count,
            rows.size()};
  }
};

/// Returns a hash of the sequence that has `hash`, followed by `value`.
std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t value);

/// Returns, for each row of `a`, the index of the row of `b` that most likely is the same one, or
/// `no_row`. No row is matched twice. In a fixed-size array (`is_fixed_size`), rows keep their
/// indices unless another alignment halves the differences. Takes O(n log n) time for n cells.
std::vector<std::size_t> align_rows(const RowContents& a, const RowContents& b, bool is_fixed_size);

/// Returns the fewest indices of `match` without which its values, except `no_row`, ascend.
std::vector<std::size_t> find_reordered_rows(std::span<const std::size_t> match);

}  // namespace mka::diff
