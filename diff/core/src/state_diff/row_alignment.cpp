// Aligns two sequences of rows that have no ids, as a text diff aligns lines.
//
// The cost of an alignment counts the differing cells of matched rows, the unmatched rows and the
// rows that are out of order. The minimum takes quadratic time, so after the common prefix and
// suffix are removed, a few candidates are compared:
//
// - rows matched by index;
// - the minimum within a band of diagonals, by dynamic programming;
// - for long sequences, the same between *anchors*: the longest ascending chain of rows whose key
//   occurs once in each sequence, as in patience diff. The key is a row's hash, the hash of a
//   window of rows (for repetitive rows), or one column (if most rows have changed).
//
// Each candidate then matches rows out of order wherever that lowers its cost.

#include "state_diff/row_alignment.hpp"

#include <algorithm>
#include <limits>
#include <mka/internal/state/sketch.hpp>
#include <mka/state/rows.hpp>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

namespace mka::diff {
namespace {

using Alignment = std::vector<std::size_t>;
using IndexPairs = std::vector<std::pair<std::size_t, std::size_t>>;
/// Keys, each with its row index.
using IndexedKeys = std::vector<std::pair<std::uint64_t, std::size_t>>;

constexpr std::uint64_t max_unbanded_pairs = 1 << 14;
constexpr std::size_t band_margin = 8;
constexpr std::uint64_t max_band_pairs_per_row = 64;
constexpr std::size_t window_rows = 32;
constexpr std::size_t column_sample_rows = 1'024;
constexpr std::uint64_t differing_cell_cost = 2;
constexpr std::uint64_t reordered_row_cost = 1;
/// Unrelated sequences have equal cells by chance. Each unmatched row that the lengths do not
/// require, beyond this many, must therefore save twice its cost.
constexpr std::size_t free_unmatched_rows = 16;

/// Returns the row pairs whose key occurs exactly once in each of `a` and `b`, in the order of `a`.
IndexPairs find_unique_pairs(IndexedKeys a, IndexedKeys b) {
  std::ranges::sort(a);
  std::ranges::sort(b);
  const auto is_unique = [](const IndexedKeys& keys, std::size_t index) {
    return (index == 0 || keys[index - 1].first != keys[index].first) &&
           (index + 1 == keys.size() || keys[index + 1].first != keys[index].first);
  };
  IndexPairs pairs;
  std::size_t other = 0;
  for (std::size_t index = 0; index < a.size(); ++index) {
    while (other < b.size() && b[other].first < a[index].first) ++other;
    if (other < b.size() && b[other].first == a[index].first && is_unique(a, index) &&
        is_unique(b, other)) {
      pairs.emplace_back(a[index].second, b[other].second);
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

/// Returns the longest subsequence of `pairs` in which the second indices ascend.
IndexPairs find_ascending_pairs(IndexPairs pairs) {
  Alignment seconds;
  for (const auto& pair : pairs) seconds.push_back(pair.second);
  for (const std::size_t index : find_reordered_rows(seconds)) pairs[index].second = no_row;
  std::erase_if(pairs, [](const auto& pair) { return pair.second == no_row; });
  return pairs;
}

IndexedKeys hash_row_contents(const RowContents& rows) {
  IndexedKeys keys(rows.row_count);
  for (std::size_t row = 0; row < keys.size(); ++row) {
    const auto cells = rows.get_row(row);
    keys[row] = {std::accumulate(cells.begin(), cells.end(), std::uint64_t{0}, extend_hash), row};
  }
  return keys;
}

/// Returns a rolling hash of the `window_rows` rows that end at each row of `hashes`.
IndexedKeys hash_row_windows(IndexedKeys hashes) {
  static_assert(64 % window_rows == 0);
  std::uint64_t window = 0;
  for (auto& [hash, row] : hashes) {
    window = (window << (64 / window_rows)) + hash;  // Older rows are shifted out.
    hash = window;
  }
  return hashes;
}

/// Returns the cells of `column` whose hash is a multiple of `sample_period`. Equal cells are
/// sampled together, so a cell that is unique in the sample is unique in the column.
IndexedKeys sample_column(const RowContents& rows, std::size_t column, std::size_t sample_period) {
  IndexedKeys keys;
  for (std::size_t row = 0; row < rows.row_count; ++row) {
    const std::uint64_t cell = rows.get_row(row)[column];
    if (extend_hash(0, cell) % sample_period == 0) keys.emplace_back(cell, row);
  }
  return keys;
}

class RowAligner {
 public:
  /// Neither `a` nor `b` may be empty.
  RowAligner(const RowContents& a, const RowContents& b)
      : a_(a),
        b_(b),
        hashes_a_(hash_row_contents(a)),
        hashes_b_(hash_row_contents(b)),
        // Replacing a row costs more than changing all its cells.
        unmatched_row_cost_(count_varying_columns() + 1) {}

  Alignment align(bool is_fixed_size) const {
    Alignment by_index(a_.row_count, no_row);
    match_by_index({0, a_.row_count}, {0, b_.row_count}, by_index);
    std::optional<Alignment> best = find_permutation();
    if (!best) best = find_cheapest_candidate(by_index);
    return is_fixed_size && 4 * compute_cost(*best) >= compute_cost(by_index) ? by_index : *best;
  }

 private:
  std::uint64_t count_varying_columns() const {
    std::vector<bool> varies(a_.column_count);
    for (const RowContents* rows : {&a_, &b_}) {
      for (std::size_t row = 0; row < rows->row_count; ++row) {
        const auto cells = rows->get_row(row);
        for (std::size_t column = 0; column < cells.size(); ++column) {
          if (cells[column] != a_.cells[column]) varies[column] = true;
        }
      }
    }
    return static_cast<std::uint64_t>(std::count(varies.begin(), varies.end(), true));
  }

  std::uint64_t compute_pair_cost(std::size_t row_a, std::size_t row_b) const {
    const std::uint64_t* const first = a_.get_row(row_a).data();
    const std::uint64_t* const second = b_.get_row(row_b).data();
    std::uint64_t cost = 0;
    for (std::size_t column = 0; column < a_.column_count; ++column)
      cost += first[column] != second[column] ? differing_cell_cost : 0;
    return cost;
  }

  std::uint64_t compute_cost(const Alignment& match) const {
    std::uint64_t cost = reordered_row_cost * find_reordered_rows(match).size();
    std::size_t matched_count = 0;
    for (std::size_t row = 0; row < match.size(); ++row) {
      if (match[row] == no_row) continue;
      cost += compute_pair_cost(row, match[row]);
      ++matched_count;
    }
    const std::size_t optional_count = 2 * (std::min(a_.row_count, b_.row_count) - matched_count);
    const std::size_t excess_count = optional_count - std::min(optional_count, free_unmatched_rows);
    return cost + unmatched_row_cost_ * (a_.row_count + b_.row_count - 2 * matched_count) +
           2 * unmatched_row_cost_ * excess_count;
  }

  /// Returns an alignment of equal rows, if only the order differs.
  std::optional<Alignment> find_permutation() const {
    if (a_.row_count != b_.row_count) return std::nullopt;
    Alignment match(a_.row_count);
    IndexedKeys moved_a;
    IndexedKeys moved_b;
    std::uint64_t hash_difference = 0;
    for (std::size_t row = 0; row < match.size(); ++row) {
      match[row] = row;
      if (hashes_a_[row] == hashes_b_[row]) continue;
      moved_a.push_back(hashes_a_[row]);
      moved_b.push_back(hashes_b_[row]);
      hash_difference += hashes_a_[row].first - hashes_b_[row].first;
    }
    if (hash_difference != 0) return std::nullopt;
    std::ranges::sort(moved_a);
    std::ranges::sort(moved_b);
    for (std::size_t index = 0; index < moved_a.size(); ++index) {
      if (moved_a[index].first != moved_b[index].first) return std::nullopt;
      match[moved_a[index].second] = moved_b[index].second;
    }
    return match;
  }

  /// Returns the unique pairs of the column that has the most.
  IndexPairs find_column_pairs() const {
    const auto find_pairs = [&](std::size_t column, std::size_t sample_period) {
      return find_unique_pairs(sample_column(a_, column, sample_period),
                               sample_column(b_, column, sample_period));
    };
    std::size_t best_column = 0;
    std::size_t max_count = 0;
    for (std::size_t column = 0; column < a_.column_count; ++column) {
      const std::size_t count = find_pairs(column, 1 + a_.row_count / column_sample_rows).size();
      if (count <= max_count) continue;
      max_count = count;
      best_column = column;
    }
    return max_count == 0 ? IndexPairs() : find_pairs(best_column, 1);
  }

  Alignment find_cheapest_candidate(const Alignment& by_index) const {
    const IndexPairs row_pairs = find_unique_pairs(hashes_a_, hashes_b_);
    const IndexPairs column_pairs = find_column_pairs();
    Alignment best = by_index;
    std::uint64_t min_cost = compute_cost(best);
    const auto try_candidate = [&](Alignment match) {
      for (const IndexPairs* pairs : {&row_pairs, &column_pairs}) match_out_of_order(*pairs, match);
      const std::uint64_t cost = compute_cost(match);
      if (cost >= min_cost) return;
      min_cost = cost;
      best = std::move(match);
    };
    try_candidate(by_index);
    try_candidate(align_between({}));
    if (std::uint64_t{a_.row_count} * b_.row_count <= max_unbanded_pairs) return best;
    const IndexPairs window_pairs =
        find_unique_pairs(hash_row_windows(hashes_a_), hash_row_windows(hashes_b_));
    for (const IndexPairs* pairs : {&row_pairs, &window_pairs, &column_pairs}) {
      if (!pairs->empty()) try_candidate(align_between(find_ascending_pairs(*pairs)));
    }
    return best;
  }

  Alignment align_between(const IndexPairs& anchors) const {
    Alignment match(a_.row_count, no_row);
    std::size_t first_a = 0;
    std::size_t first_b = 0;
    for (const auto& [row_a, row_b] : anchors) {
      match_in_band({first_a, row_a}, {first_b, row_b}, match);
      match[row_a] = row_b;
      first_a = row_a + 1;
      first_b = row_b + 1;
    }
    match_in_band({first_a, a_.row_count}, {first_b, b_.row_count}, match);
    return match;
  }

  static void match_by_index(RowRange a, RowRange b, Alignment& match) {
    for (std::size_t offset = 0; offset < std::min(a.size(), b.size()); ++offset)
      match[a.first + offset] = b.first + offset;
  }

  /// Computes the edit distance of the ranges `a` and `b` within a band of diagonals, and stores
  /// its pairs in `match`. Matches by index if their lengths differ too much for a narrow band.
  void match_in_band(RowRange a, RowRange b, Alignment& match) const {
    const std::size_t shared_count = std::min(a.size(), b.size());
    const bool is_small = std::uint64_t{a.size()} * b.size() <= max_unbanded_pairs;
    const std::size_t margin = is_small ? shared_count : band_margin;
    const std::size_t below = a.size() - shared_count + margin;
    const std::size_t above = b.size() - shared_count + margin;
    const std::size_t width = std::min(below + above, b.size()) + 1;
    const bool is_too_wide =
        std::uint64_t{a.size()} * width > max_band_pairs_per_row * (a.size() + b.size());
    if (shared_count == 0 || (!is_small && is_too_wide)) return match_by_index(a, b, match);

    // Entry (i, j) aligns the first i rows of `a` with the first j rows of `b`.
    enum class Edit : std::uint8_t { skip_a, skip_b, pair };
    const auto get_first_column = [&](std::size_t i) { return i - std::min(i, below); };
    std::vector<Edit> edits((a.size() + 1) * width);
    constexpr std::uint64_t unreachable = std::numeric_limits<std::uint64_t>::max() / 2;
    std::vector<std::uint64_t> previous(b.size() + 1, unreachable);
    std::vector<std::uint64_t> costs = previous;
    for (std::size_t i = 0; i <= a.size(); ++i, costs.swap(previous)) {
      const std::size_t first = get_first_column(i);
      for (std::size_t j = first; j <= std::min(b.size(), i + above); ++j) {
        std::pair best{i + j == 0 ? 0 : previous[j] + unmatched_row_cost_, Edit::skip_a};
        if (j > first) best = std::min(best, {costs[j - 1] + unmatched_row_cost_, Edit::skip_b});
        if (i > 0 && j > 0 && previous[j - 1] < best.first) {
          const std::uint64_t cost = compute_pair_cost(a.first + i - 1, b.first + j - 1);
          best = std::min(best, {previous[j - 1] + cost, Edit::pair});
        }
        std::tie(costs[j], edits[i * width + j - first]) = best;
      }
    }
    for (std::size_t i = a.size(), j = b.size(); i > 0 && j > 0;) {
      const Edit edit = edits[i * width + j - get_first_column(i)];
      if (edit != Edit::skip_b) --i;
      if (edit != Edit::skip_a) --j;
      if (edit == Edit::pair) match[a.first + i] = b.first + j;
    }
  }

  /// Puts each of `pairs` into `match` where that lowers the cost, and unmatches the rows that they
  /// were matched with. That finds the row which fills the gap of a removed one.
  void match_out_of_order(const IndexPairs& pairs, Alignment& match) const {
    Alignment inverse(b_.row_count, no_row);
    for (std::size_t row = 0; row < match.size(); ++row) {
      if (match[row] != no_row) inverse[match[row]] = row;
    }
    for (const auto& [row_a, row_b] : pairs) {
      const std::size_t old_b = match[row_a];
      const std::size_t old_a = inverse[row_b];
      if (old_b == row_b) continue;
      std::uint64_t old_cost = 0;
      std::uint64_t new_cost = reordered_row_cost + compute_pair_cost(row_a, row_b);
      for (const auto& [first, second] : {std::pair{row_a, old_b}, std::pair{old_a, row_b}}) {
        const bool is_matched = first != no_row && second != no_row;
        old_cost += is_matched ? compute_pair_cost(first, second) : unmatched_row_cost_;
        new_cost += is_matched ? unmatched_row_cost_ : 0;
      }
      if (new_cost >= old_cost) continue;
      if (old_b != no_row) inverse[old_b] = no_row;
      if (old_a != no_row) match[old_a] = no_row;
      match[row_a] = row_b;
      inverse[row_b] = row_a;
    }
  }

  RowContents a_;
  RowContents b_;
  IndexedKeys hashes_a_;
  IndexedKeys hashes_b_;
  std::uint64_t unmatched_row_cost_;
};

}  // namespace

std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t value) {
  return mix_bits((hash ^ value) + 0x9E37'79B9'7F4A'7C15);
}

std::vector<std::size_t> align_rows(const RowContents& a, const RowContents& b,
                                    bool is_fixed_size) {
  Alignment match(a.row_count, no_row);
  RowRange rest_a{0, a.row_count};
  RowRange rest_b{0, b.row_count};
  const auto has_rest = [&] { return rest_a.size() > 0 && rest_b.size() > 0; };
  while (has_rest() && std::ranges::equal(a.get_row(rest_a.first), b.get_row(rest_b.first)))
    match[rest_a.first++] = rest_b.first++;
  while (has_rest() && std::ranges::equal(a.get_row(rest_a.end - 1), b.get_row(rest_b.end - 1)))
    match[--rest_a.end] = --rest_b.end;
  if (!has_rest()) return match;
  const Alignment middle = RowAligner(a.slice(rest_a), b.slice(rest_b)).align(is_fixed_size);
  for (std::size_t row = 0; row < middle.size(); ++row) {
    if (middle[row] != no_row) match[rest_a.first + row] = rest_b.first + middle[row];
  }
  return match;
}

std::vector<std::size_t> find_reordered_rows(std::span<const std::size_t> match) {
  // `chain_ends[n]` ends the ascending chain of n + 1 values that has the least last value.
  std::vector<std::size_t> chain_ends;
  std::vector<std::size_t> predecessors(match.size(), no_row);
  for (std::size_t row = 0; row < match.size(); ++row) {
    if (match[row] == no_row) continue;
    auto end = chain_ends.end();
    if (!chain_ends.empty() && match[chain_ends.back()] > match[row]) {
      end = std::ranges::lower_bound(chain_ends, match[row], {},
                                     [&](std::size_t index) { return match[index]; });
    }
    if (end != chain_ends.begin()) predecessors[row] = *(end - 1);
    if (end == chain_ends.end()) {
      chain_ends.push_back(row);
    } else {
      *end = row;
    }
  }
  std::vector<std::size_t> reordered;
  std::size_t chain_row = chain_ends.empty() ? no_row : chain_ends.back();
  for (std::size_t row = match.size(); row-- > 0;) {
    if (row == chain_row) {
      chain_row = predecessors[row];
    } else if (match[row] != no_row) {
      reordered.push_back(row);
    }
  }
  std::ranges::reverse(reordered);
  return reordered;
}

}  // namespace mka::diff
