#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mka/detail/state/digest.hpp>
#include <vector>

// A sketch from which a differing cell can be recovered, however many differ (L0 sampling).
//
// A column's cells are assigned to buckets of very different sizes, and each bucket stores the XOR
// of its cells and a hash. For any number of differing cells, some bucket very likely contains
// exactly one. Its XOR then gives the difference, and its hash identifies the row.
//
//   - Each row is in one of 17 *lanes*, by its index. Lanes separate a few cells, and since 17 is
//     prime, also cells at regular intervals.
//   - One lane of each leaf, its *strip*, is also in a second bucket, for hundreds of cells.
//   - One row in 64, a *sample*, is also in a third bucket, for long runs and entire columns.
//   - Every 32nd row, a *marker*, is also in one of three more buckets, in rotation. A run of 34
//     rows puts two cells in every lane, and one of up to 126 may contain no sample, but each such
//     run has a marker that is alone in its bucket. Recordings of format 2 have no markers.
//
// Strips and samples get levels by the ruler sequence: half are on the first level, a quarter on
// the next, and so on, with two buckets per level. In any run of them, one is alone in a bucket of
// the top level. A keyed table assigns rows by the hash of their keys instead. The recording format
// depends on this layout.

namespace mka {

inline constexpr std::size_t lane_count = 17;
inline constexpr std::size_t rows_per_sample = 64;
inline constexpr std::size_t rows_per_marker = 32;
inline constexpr std::size_t marker_bucket_count = 3;  ///< They follow the lanes.
inline constexpr std::size_t first_level_bucket = lane_count + marker_bucket_count;
inline constexpr std::size_t bucket_levels = 24;
inline constexpr std::size_t max_buckets = first_level_bucket + 4 * bucket_levels;
inline constexpr std::size_t no_bucket = max_buckets;

/// The finalizer of SplitMix64: each bit of the result depends on all that go in.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The buckets of one row. It is always in the first; the others may be `no_bucket`.
using RowBuckets = std::array<std::size_t, 4>;
RowBuckets get_row_buckets(std::size_t row);
RowBuckets get_key_buckets(std::uint64_t key_hash);

/// Returns the expected fraction of a column's rows that is in `bucket`.
double get_bucket_fraction(std::size_t bucket, bool is_keyed);
/// Returns whether `bucket` of an unkeyed table contains strips.
constexpr bool is_strip_bucket(std::size_t bucket) {
  return bucket >= first_level_bucket && (bucket - first_level_bucket) % 4 >= 2;
}
constexpr bool is_marker_bucket(std::size_t bucket) {
  return bucket >= lane_count && bucket < first_level_bucket;
}

/// Replaces the cell digest `before` with `after` in `buckets` of a keyed table's `column`. An
/// absent cell is all zero.
void replace_in_buckets(ColumnDigest& column, const RowBuckets& buckets, CellsDigest before,
                        CellsDigest after);

/// The lane and marker sums of one leaf, from which the effect of changing one cell is computed in
/// constant time.
class LeafLanes {
 public:
  /// `cells` are those of `range`, which is a leaf or the start of one.
  LeafLanes(const std::byte* cells, std::size_t width, RowRange range);

  /// Returns the contribution of `lane`, counted from the leaf's first row, to its bucket.
  CellsDigest get_lane_digest(std::size_t lane) const;
  /// Returns the contribution of the leaf to the marker bucket `bucket`.
  CellsDigest get_marker_digest(std::size_t bucket) const;
  /// Returns the change in the hash of `bucket` if `row` changed from `before` to `after`.
  std::uint64_t compute_hash_delta(std::size_t bucket, std::size_t row, std::uint64_t before,
                                   std::uint64_t after) const;

 private:
  std::uint64_t hash_lane(std::size_t lane, std::uint64_t sum) const;
  std::size_t get_marker_group(std::size_t bucket) const;
  std::uint64_t hash_markers(std::size_t group, std::uint64_t sum) const;

  std::size_t first_;
  std::size_t row_count_;
  std::array<std::uint64_t, lane_count> sums_;
  std::array<std::uint64_t, lane_count> parities_;
  // Counted from the leaf's first marker.
  std::array<std::uint64_t, marker_bucket_count> marker_sums_;
  std::array<std::uint64_t, marker_bucket_count> marker_parities_;
};

/// Maintains the buckets of one column of an unkeyed table. Uses 464 bytes per leaf.
class ColumnSketch {
 public:
  ColumnSketch() = default;
  /// Uses the current `cells` of the column as the baseline.
  ColumnSketch(const std::byte* cells, std::size_t width, std::size_t rows);

  /// Reserves capacity for a column of `rows` rows.
  void reserve(std::size_t rows);
  /// Updates the sketch for `leaf`, and returns its digest as `hash_leaves` does. `rows` may be 0.
  /// Concurrent calls for different leaves are safe.
  CellsDigest hash_leaf(std::size_t leaf, const std::byte* cells, std::size_t width,
                        std::size_t rows, const std::byte* next = nullptr);
  /// Adds to `buckets` how the leaves have changed since the last call.
  void apply_changes(std::vector<CellsDigest>& buckets);

 private:
  struct Leaf {
    std::array<CellsDigest, lane_count> lanes = {};  // By bucket.
    // Three levels of two buckets, then the two samples whose level depends on the leaf.
    std::array<CellsDigest, 8> samples = {};
    std::array<CellsDigest, marker_bucket_count> markers = {};
    // The offset of each sample within its 64 rows, which is costly to compute in every step.
    std::array<std::uint8_t, leaf_rows / rows_per_sample> sample_offsets = {};
  };

  void apply_chunk_changes(std::size_t chunk, std::vector<CellsDigest>& buckets);

  std::vector<Leaf> leaves_;
  std::vector<std::uint8_t> stale_;  // For each leaf, up to the end of the last chunk.
  std::vector<std::vector<CellsDigest>> chunks_;
};

}  // namespace mka
