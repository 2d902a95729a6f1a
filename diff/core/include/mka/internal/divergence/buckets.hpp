#pragma once

#include <array>
#include <cstddef>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/diff/desync.hpp>
#include <mka/internal/state/sketch.hpp>

namespace mka::diff {

/// Each run's digest of the first divergent step.
using StepDigestPair = std::array<const StepDigest*, 2>;

/// For each sketch bucket of one column, the first run's digest minus the second's. The runs began
/// the step in equal states, so this equals the difference between the changes that the step made.
class BucketDeltas {
 public:
  BucketDeltas(StepDigestPair step_digests, ColumnRef column);

  /// Returns 0 for a bucket that a run did not record.
  std::uint64_t get_parity(std::size_t bucket) const {
    return is_marker_bucket(bucket) && !has_markers_ ? 0 : buckets_[bucket].parity;
  }
  bool has_hash(std::size_t bucket, std::uint64_t hash) const {
    return get_low_bits(buckets_[bucket].hash - hash, check_bits_) == 0;
  }
  bool has_difference(std::size_t bucket) const {
    return get_parity(bucket) != 0 || !has_hash(bucket, 0);
  }
  /// Subtracts the recovered difference `found` from `bucket`, which may leave a single one in it.
  void subtract(std::size_t bucket, CellsDigest found) {
    buckets_[bucket] = buckets_[bucket].subtract(found);
  }
  /// Returns whether every lane differs, which means that too many cells differ to recover them
  /// all.
  bool is_saturated() const { return count_differing_lanes() == lane_count; }

  /// Returns the maximum-likelihood number of differing cells in a column of `rows` rows, given
  /// which buckets differ.
  std::size_t estimate_cell_count(std::size_t rows, bool is_keyed) const;

 private:
  std::size_t count_differing_lanes() const;
  std::array<CellsDigest, max_buckets> buckets_ = {};
  std::size_t check_bits_ = compute_check_bit_count(max_rows);
  bool has_markers_ = true;
};

/// Sets `estimated_cell_count` for each column of `desync` without a proven count. `first` is the
/// first run's digest.
void estimate_cell_counts(const Schema& schema, const Digest& first, StepDigestPair step_digests,
                          Desync& desync);

}  // namespace mka::diff
