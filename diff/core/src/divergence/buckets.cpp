#include <mka/internal/divergence/buckets.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace mka::diff {

BucketDeltas::BucketDeltas(StepDigestPair step_digests, ColumnRef column) {
  for (const std::size_t run : {0U, 1U}) {
    const StepDigest::Column* changed = step_digests[run]->find(column);
    if (changed == nullptr) continue;
    check_bits_ = std::min(check_bits_, changed->check_bit_count);
    has_markers_ = has_markers_ && changed->has_markers;
    for (const auto& [bucket, change] : step_digests[run]->get_buckets(*changed)) {
      run == 0 ? buckets_[bucket].add(change) : subtract(bucket, change);
    }
  }
}

std::size_t BucketDeltas::count_differing_lanes() const {
  std::size_t count = 0;
  for (std::size_t lane = 0; lane < lane_count; ++lane) count += has_difference(lane) ? 1 : 0;
  return count;
}

std::size_t BucketDeltas::estimate_cell_count(std::size_t rows, bool is_keyed) const {
  const std::size_t min_count = count_differing_lanes();
  std::size_t best = 0;
  double best_score = -std::numeric_limits<double>::infinity();
  for (std::size_t count = min_count; count > 0; count = std::min(rows, count + count / 8 + 1)) {
    double score = 0;
    for (std::size_t bucket = 0; bucket < max_buckets; ++bucket) {
      if (is_marker_bucket(bucket)) continue;
      const double probability = get_bucket_fraction(bucket, is_keyed);
      // Skip strips, since adjacent differing rows miss most of them, and equal buckets so small
      // that they may contain no row.
      const bool is_small = bucket >= lane_count && probability * static_cast<double>(rows) < 1;
      if ((!is_keyed && is_strip_bucket(bucket)) || (is_small && !has_difference(bucket))) continue;
      const double log_miss_probability = static_cast<double>(count) * std::log1p(-probability);
      score += has_difference(bucket) ? std::log(-std::expm1(log_miss_probability))
                                      : log_miss_probability;
    }
    if (score >= best_score) {
      best = count;
      best_score = score;
    }
    if (count >= rows) break;
  }
  return best;
}

void estimate_cell_counts(const Schema& schema, const Digest& first, StepDigestPair step_digests,
                          Desync& desync) {
  for (DifferingColumn& column : desync.columns) {
    if (column.cell_count != 0 || column.is_displaced) continue;
    const bool is_keyed = schema.tables[column.column_ref.table].is_keyed();
    const std::size_t rows = first.tables[column.column_ref.table].rows;
    std::size_t estimate =
        BucketDeltas(step_digests, column.column_ref).estimate_cell_count(rows, is_keyed);
    // A short range of adjacent rows saturates the lanes as many scattered rows would, but most of
    // its cells are recovered, which bounds the count.
    std::set<std::size_t> lanes;
    for (const DifferingCell& cell : column.cells) lanes.insert(cell.row % lane_count);
    const std::size_t unrecovered_lane_count = lane_count - lanes.size();
    if (!is_keyed && unrecovered_lane_count <= lane_count / 4)
      estimate = std::min(estimate, column.cells.size() + 2 * unrecovered_lane_count);
    column.estimated_cell_count = std::max({estimate, column.cells.size(), column.chunks.size()});
  }
}

}  // namespace mka::diff
