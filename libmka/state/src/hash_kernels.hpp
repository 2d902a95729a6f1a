#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/internal/state/sketch.hpp>

namespace mka {

/// A pseudorandom key for each position in a lane. It is a C array, so that kernels call no inline
/// function that is shared between instruction sets.
inline constexpr struct LaneKeys {
  std::uint64_t keys[leaf_rows / lane_count + 1] = {};

  constexpr LaneKeys() {
    std::uint64_t seed = 0;
    for (std::uint64_t& key : keys) key = mix_bits(seed += 0x9e3779b97f4a7c15);
  }
} lane_keys;

/// Returns one cell's term of its lane's sum, as in the NH hash: one multiplication per cell.
static constexpr std::uint64_t compute_lane_term(std::uint64_t raw, std::uint64_t key) {
  return std::uint64_t{static_cast<std::uint32_t>(raw ^ key)} * ((raw ^ key) >> 32);
}

/// The hot hashing loops, as compiled for one instruction set.
struct HashKernels {
  /// Hashes `size` bytes, and prefetches as many from `next` unless that is null.
  std::uint64_t (*hash_xxh3)(const std::byte* bytes, std::size_t size, const std::byte* next);
  /// The XOR of the bytes taken as 64-bit words, the last one padded with zeros.
  std::uint64_t (*xor_words)(const std::byte* bytes, std::size_t size);
  /// Fills in the sum and the XOR of each lane of one leaf, counting lanes from its first cell.
  void (*sum_lanes)(const std::byte* cells, std::size_t width, std::size_t rows,
                    std::uint64_t* sums, std::uint64_t* parities);
};

extern const HashKernels baseline_hash_kernels;
extern const HashKernels avx2_hash_kernels;
extern const HashKernels avx512_hash_kernels;

/// Returns the kernels of the active instruction set.
const HashKernels& get_hash_kernels();
/// Returns the contribution of `leaf` to its column's hash, and prefetches `next`.
std::uint64_t compute_leaf_hash(const std::byte* cells, std::size_t width, std::size_t rows,
                                std::size_t leaf, const std::byte* next);

}  // namespace mka
