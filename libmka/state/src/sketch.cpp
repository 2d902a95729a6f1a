#include <algorithm>
#include <array>
#include <cmath>
#include <mka/detail/isa.hpp>
#include <mka/detail/platform/compiler.hpp>
#include <mka/internal/numbers.hpp>
#include <mka/internal/state/sketch.hpp>
#include <span>

#include "hash_kernels.hpp"

namespace mka {
namespace {

constexpr std::size_t samples_per_leaf = leaf_rows / rows_per_sample;
constexpr std::size_t markers_per_leaf = leaf_rows / rows_per_marker;
constexpr std::size_t chunk_leaves = chunk_rows / leaf_rows;
constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
// In a small table a strip would only repeat its lane.
constexpr std::size_t first_leaf_with_strip = 2;
// One keyed row in eight is on a level.
constexpr std::size_t skipped_key_levels = 3;

constexpr std::size_t get_ruler_level(std::size_t number) {
  return static_cast<std::size_t>(std::countr_zero(number / 2 + 1));
}
constexpr std::size_t get_sample_bucket(std::size_t sample) {
  return first_level_bucket + 4 * get_ruler_level(sample) + sample % 2;
}
constexpr std::size_t get_strip_bucket(std::size_t leaf) {
  return get_sample_bucket(leaf - first_leaf_with_strip) + 2;
}
static_assert(get_sample_bucket(max_rows / rows_per_sample - 1) < max_buckets);

/// This and `get_sample_row` are pseudorandom, so that no regular pattern of rows is always missed.
std::size_t get_strip_lane(std::size_t leaf) {
  return static_cast<std::size_t>(mix_bits(leaf) % lane_count);
}
std::size_t get_sample_row(std::size_t sample) {
  // Sample 0 is the first row that shares a lane with an earlier row.
  const std::size_t offset = static_cast<std::size_t>(mix_bits(sample) >> 58);
  return sample * rows_per_sample + (sample == 0 ? lane_count : offset);
}

std::uint64_t get_sample_key(std::size_t row) { return mix_bits(~std::uint64_t{row}); }
std::uint64_t hash_sample(std::uint64_t key, std::uint64_t raw) { return mix_bits(raw + key); }

/// Sums the markers among `rows` cells, in groups that count from the first marker.
template <class Cell>
void sum_markers(const std::byte* cells, std::size_t rows, std::uint64_t* sums,
                 std::uint64_t* parities) {
  for (std::size_t group = 0; group < marker_bucket_count; ++group) {
    std::uint64_t sum = 0;
    std::uint64_t parity = 0;
    for (std::size_t marker = group; marker < rows / rows_per_marker;
         marker += marker_bucket_count) {
      const std::uint64_t raw = load_cell(cells, sizeof(Cell), (marker + 1) * rows_per_marker - 1);
      sum += compute_lane_term(raw, lane_keys.keys[marker]);
      parity ^= raw;
    }
    sums[group] = sum;
    parities[group] = parity;
  }
}

// The next two run for every leaf that a step writes. Each mixing has a loop of its own, so that
// it can be vectorised and no multiplication waits for the one before.

/// Stores a leaf's lanes in bucket order, and returns the XOR of all its cells.
std::uint64_t store_lanes(const LeafLanes& lanes, RowRange range,
                          std::span<CellsDigest, lane_count> buckets) {
  const std::size_t count = std::min(range.size(), lane_count);
  std::array<std::uint64_t, lane_count> hashes;
  for (std::size_t lane = 0; lane < count; ++lane) hashes[lane] = lanes.get_lane_digest(lane).hash;
  std::uint64_t parity = 0;
  for (std::size_t lane = 0, bucket = range.first % lane_count; lane < count; ++lane) {
    buckets[bucket] = {hashes[lane], lanes.get_lane_digest(lane).parity};
    parity ^= buckets[bucket].parity;
    if (++bucket == lane_count) bucket = 0;
  }
  return parity;
}

/// Returns a leaf's samples, summed by their level within the leaf.
std::array<CellsDigest, 8> sum_samples(const std::byte* cells, std::size_t width, RowRange range,
                                       std::span<const std::uint8_t, samples_per_leaf> offsets) {
  std::size_t count = ceil_div(range.size(), rows_per_sample);
  std::array<std::size_t, samples_per_leaf> rows = {};
  std::array<std::uint64_t, samples_per_leaf> raws;
  std::array<std::uint64_t, samples_per_leaf> hashes;
  for (std::size_t index = 0; index < count; ++index)
    rows[index] = range.first + index * rows_per_sample + offsets[index];
  if (range.size() < leaf_rows && rows[count - 1] >= range.end) --count;
  for (std::size_t index = 0; index < count; ++index) hashes[index] = get_sample_key(rows[index]);
  for (std::size_t index = 0; index < count; ++index)
    raws[index] = load_cell(cells, width, rows[index] - range.first);
  for (std::size_t index = 0; index < count; ++index)
    hashes[index] = hash_sample(hashes[index], raws[index]);
  std::array<CellsDigest, 8> sums = {};
  for (std::size_t index = 0; index < count; ++index)
    sums[2 * get_ruler_level(index) + index % 2].add({hashes[index], raws[index]});
  return sums;
}

CellsDigest& get_or_add_bucket(std::vector<CellsDigest>& buckets, std::size_t bucket) {
  if (bucket >= buckets.size()) {
    buckets.reserve(max_buckets);
    buckets.resize(bucket + 1);
  }
  return buckets[bucket];
}

}  // namespace

RowBuckets get_row_buckets(std::size_t row) {
  const std::size_t lane = row % lane_count;
  const std::size_t leaf = row / leaf_rows;
  const std::size_t sample = row / rows_per_sample;
  return {lane,
          leaf >= first_leaf_with_strip && get_strip_lane(leaf) == lane ? get_strip_bucket(leaf)
                                                                        : no_bucket,
          get_sample_row(sample) == row ? get_sample_bucket(sample) : no_bucket,
          (row + 1) % rows_per_marker == 0
              ? lane_count + row / rows_per_marker % marker_bucket_count
              : no_bucket};
}

RowBuckets get_key_buckets(std::uint64_t key_hash) {
  const auto lane = static_cast<std::size_t>((key_hash >> 32) % lane_count);
  const auto zeros = static_cast<std::size_t>(std::countr_zero(key_hash >> 2));
  if (zeros < skipped_key_levels) return {lane, no_bucket, no_bucket, no_bucket};
  const std::size_t level = std::min(zeros - skipped_key_levels, bucket_levels - 1);
  return {lane, first_level_bucket + 4 * level + static_cast<std::size_t>(key_hash % 4), no_bucket,
          no_bucket};
}

double get_bucket_fraction(std::size_t bucket, bool is_keyed) {
  if (bucket < lane_count) return 1.0 / lane_count;
  if (is_marker_bucket(bucket)) return is_keyed ? 0 : 1.0 / (rows_per_marker * marker_bucket_count);
  const std::size_t one_in = is_keyed                  ? std::size_t{8} << skipped_key_levels
                             : is_strip_bucket(bucket) ? 4 * lane_count
                                                       : 4 * rows_per_sample;
  return std::ldexp(1.0 / static_cast<double>(one_in),
                    -static_cast<int>((bucket - first_level_bucket) / 4));
}

void replace_in_buckets(ColumnDigest& column, const RowBuckets& buckets, CellsDigest before,
                        CellsDigest after) {
  for (const std::size_t bucket : buckets) {
    if (bucket != no_bucket) get_or_add_bucket(column.buckets, bucket).add(after.subtract(before));
  }
}

LeafLanes::LeafLanes(const std::byte* cells, std::size_t width, RowRange range)
    : first_(range.first), row_count_(range.size()) {
  get_hash_kernels().sum_lanes(cells, width, range.size(), sums_.data(), parities_.data());
  dispatch_on_width(width, [&]<class Cell>(Cell /*sample*/) {
    const auto sum = [&](std::size_t rows) {
      sum_markers<Cell>(cells, rows, marker_sums_.data(), marker_parities_.data());
    };
    // For a full leaf the size is a constant, so the loops unroll.
    row_count_ == leaf_rows ? sum(leaf_rows) : sum(row_count_);
  });
}

std::size_t LeafLanes::get_marker_group(std::size_t bucket) const {
  const std::size_t first_bucket = first_ / rows_per_marker % marker_bucket_count;
  return (bucket - lane_count + marker_bucket_count - first_bucket) % marker_bucket_count;
}

std::uint64_t LeafLanes::hash_markers(std::size_t group, std::uint64_t sum) const {
  return hash_lane(lane_count + group, sum);
}

CellsDigest LeafLanes::get_marker_digest(std::size_t bucket) const {
  const std::size_t group = get_marker_group(bucket);
  if (group >= row_count_ / rows_per_marker) return {};
  return {hash_markers(group, marker_sums_[group]), marker_parities_[group]};
}

std::uint64_t LeafLanes::hash_lane(std::size_t lane, std::uint64_t sum) const {
  return mix_bits(sum + (first_ + lane + 1) * golden_ratio);
}

CellsDigest LeafLanes::get_lane_digest(std::size_t lane) const {
  return {hash_lane(lane, sums_[lane]), parities_[lane]};
}

std::uint64_t LeafLanes::compute_hash_delta(std::size_t bucket, std::size_t row,
                                            std::uint64_t before, std::uint64_t after) const {
  if (is_marker_bucket(bucket)) {
    const std::size_t group = get_marker_group(bucket);
    const std::uint64_t key = lane_keys.keys[row / rows_per_marker % markers_per_leaf];
    const std::uint64_t sum =
        marker_sums_[group] + compute_lane_term(after, key) - compute_lane_term(before, key);
    return hash_markers(group, sum) - hash_markers(group, marker_sums_[group]);
  }
  if (bucket >= lane_count && !is_strip_bucket(bucket)) {
    return hash_sample(get_sample_key(row), after) - hash_sample(get_sample_key(row), before);
  }
  const std::size_t lane = (row - first_) % lane_count;
  const std::uint64_t key = lane_keys.keys[(row - first_) / lane_count];
  const std::uint64_t sum =
      sums_[lane] + compute_lane_term(after, key) - compute_lane_term(before, key);
  return hash_lane(lane, sum) - hash_lane(lane, sums_[lane]);
}

ColumnSketch::ColumnSketch(const std::byte* cells, std::size_t width, std::size_t rows) {
  reserve(rows);
  for (std::size_t row = 0; row < rows; row += leaf_rows) {
    hash_leaf(row / leaf_rows, cells + row * width, width, std::min(leaf_rows, rows - row));
  }
  std::vector<CellsDigest> discarded_changes;
  apply_changes(discarded_changes);
}

void ColumnSketch::reserve(std::size_t rows) {
  std::size_t sample = leaves_.size() * samples_per_leaf;
  leaves_.resize(std::max(leaves_.size(), ceil_div(rows, leaf_rows)));
  for (; sample < leaves_.size() * samples_per_leaf; ++sample) {
    leaves_[sample / samples_per_leaf].sample_offsets[sample % samples_per_leaf] =
        static_cast<std::uint8_t>(get_sample_row(sample) % rows_per_sample);
  }
  chunks_.resize(ceil_div(leaves_.size(), chunk_leaves));
  stale_.resize(chunks_.size() * chunk_leaves);
}

CellsDigest ColumnSketch::hash_leaf(std::size_t leaf, const std::byte* cells, std::size_t width,
                                    std::size_t rows, const std::byte* next) {
  Leaf& leaf_sums = leaves_[leaf];
  stale_[leaf] = 1;
  // The leaf's sums were last written a step ago, so they are probably not in cache.
  for (std::size_t offset = 0; offset < sizeof leaf_sums; offset += 64) {
    detail::prefetch(reinterpret_cast<const std::byte*>(&leaf_sums) + offset);
  }
  CellsDigest digest{rows == 0 ? 0 : compute_leaf_hash(cells, width, rows, leaf, next)};
  if (rows < lane_count) leaf_sums.lanes = {};
  if (rows == 0) {
    leaf_sums.samples = {};
    leaf_sums.markers = {};
    return {};
  }

  const std::size_t first = leaf * leaf_rows;
  const LeafLanes lanes(cells, width, {first, first + rows});
  const auto store_sums = [&](std::size_t count) {
    digest.parity = store_lanes(lanes, {first, first + count}, leaf_sums.lanes);
    leaf_sums.samples = sum_samples(cells, width, {first, first + count}, leaf_sums.sample_offsets);
    for (std::size_t index = 0; index < marker_bucket_count; ++index)
      leaf_sums.markers[index] = lanes.get_marker_digest(lane_count + index);
  };
  // For a full leaf the size is a constant, so the loops unroll.
  rows == leaf_rows ? run_with_active_isa([&] { store_sums(leaf_rows); }) : store_sums(rows);
  return digest;
}

void ColumnSketch::apply_changes(std::vector<CellsDigest>& buckets) {
  for (std::size_t chunk = 0; chunk < chunks_.size(); ++chunk) {
    const auto stale = std::span(stale_).subspan(chunk * chunk_leaves).first<chunk_leaves>();
    if (!std::ranges::contains(stale, 1)) continue;
    std::ranges::fill(stale, 0);
    apply_chunk_changes(chunk, buckets);
  }
}

void ColumnSketch::apply_chunk_changes(std::size_t chunk, std::vector<CellsDigest>& buckets) {
  const std::size_t first = chunk * chunk_leaves;
  const std::size_t end = std::min(first + chunk_leaves, leaves_.size());
  // No sample or strip of these leaves is on a higher level.
  const std::size_t used = first_level_bucket + 4 * std::bit_width(end * samples_per_leaf / 2);
  std::vector<CellsDigest>& folded = chunks_[chunk];
  folded.resize(used);
  get_or_add_bucket(buckets, used - 1);
  for (std::size_t bucket = 0; bucket < used; ++bucket) {
    buckets[bucket] = buckets[bucket].subtract(folded[bucket]);
    folded[bucket] = {};
  }
  for (std::size_t leaf = first; leaf < end; ++leaf) {
    const auto& [lanes, samples, markers, sample_offsets] = leaves_[leaf];
    for (std::size_t index = 0; index < markers.size(); ++index)
      folded[lane_count + index].add(markers[index]);
    for (std::size_t lane = 0; lane < lane_count; ++lane) folded[lane].add(lanes[lane]);
    if (leaf >= first_leaf_with_strip)
      folded[get_strip_bucket(leaf)].add(lanes[get_strip_lane(leaf)]);
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const std::size_t sample = (std::size_t{2} << index / 2) - 2 + index % 2;
      folded[get_sample_bucket(leaf * samples_per_leaf + sample)].add(samples[index]);
    }
  }
  for (std::size_t bucket = 0; bucket < used; ++bucket) buckets[bucket].add(folded[bucket]);
}

}  // namespace mka
