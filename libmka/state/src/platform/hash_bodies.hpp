#pragma once

// Included once per instruction set. Everything has internal linkage, so the linker cannot
// substitute a variant that uses unsupported instructions.

#include <cstdint>

// XXH3 prefetches one cache line for each that it hashes. Directing that at the caller's next input
// overlaps its memory latency with hashing. xxHash reads the distance from a macro, so it is a
// global.
static thread_local std::intptr_t prefetch_distance = 0;
#define XXH_PREFETCH_DIST prefetch_distance
#define XXH_INLINE_ALL
#define XXH_FORCE_MEMORY_ACCESS 0  // See digest.cpp.
#include <xxhash.h>

#include <cstring>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "hash_kernels.hpp"

namespace mka {

static std::uint64_t hash_xxh3(const std::byte* bytes, std::size_t size, const std::byte* next) {
  const auto to_address = [](const std::byte* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  };
  prefetch_distance =
      next == nullptr ? 512 : static_cast<std::intptr_t>(to_address(next) - to_address(bytes));
  return XXH3_64bits(bytes, size);
}

static std::uint64_t load_word(const std::byte* bytes, std::size_t index) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes + index * sizeof word, sizeof word);
  return word;
}

static std::uint64_t xor_words(const std::byte* bytes, std::size_t size) {
  // Several vectors of accumulators, so that consecutive XORs are independent.
  constexpr std::size_t word_count = 32;
  std::uint64_t lanes[word_count] = {};
  for (; size >= sizeof lanes; bytes += sizeof lanes, size -= sizeof lanes) {
    for (std::size_t lane = 0; lane < word_count; ++lane) lanes[lane] ^= load_word(bytes, lane);
  }
  std::uint64_t parity = 0;
  if (size % 8 != 0) std::memcpy(&parity, bytes + size / 8 * 8, size % 8);
  for (std::size_t index = 0; index < size / 8; ++index) parity ^= load_word(bytes, index);
  for (const std::uint64_t lane : lanes) parity ^= lane;
  return parity;
}

template <class Cell>
static std::uint64_t load_lane_cell(const std::byte* cells, std::size_t row) {
  Cell cell = 0;
  std::memcpy(&cell, cells + row * sizeof cell, sizeof cell);
  return cell;
}

#ifdef __AVX2__
// NOLINTBEGIN(portability-simd-intrinsics): compilers make three multiplications of the plain loop.
template <class Cell>
static __m256i load_four_cells(const std::byte* cells) {
  if constexpr (sizeof(Cell) == 8) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(cells));
  } else if constexpr (sizeof(Cell) == 4) {
    return _mm256_cvtepu32_epi64(_mm_loadu_si128(reinterpret_cast<const __m128i*>(cells)));
  } else if constexpr (sizeof(Cell) == 2) {
    return _mm256_cvtepu16_epi64(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(cells)));
  } else {
    return _mm256_cvtepu8_epi64(
        _mm_cvtsi32_si128(static_cast<int>(load_lane_cell<std::uint32_t>(cells, 0))));
  }
}

/// Sums `rounds` groups of one cell per lane: 16 lanes in vectors, and the last as a scalar.
template <class Cell>
static void sum_rounds(const std::byte* cells, std::size_t rounds, std::uint64_t* sums,
                       std::uint64_t* parities) {
  __m256i sum[4] = {};
  __m256i parity[4] = {};
  std::uint64_t last_sum = 0;
  std::uint64_t last_parity = 0;
  for (std::size_t round = 0; round < rounds; ++round, cells += lane_count * sizeof(Cell)) {
    const __m256i key = _mm256_set1_epi64x(static_cast<long long>(lane_keys.keys[round]));
    for (std::size_t index = 0; index < 4; ++index) {
      const __m256i raw = load_four_cells<Cell>(cells + 4 * index * sizeof(Cell));
      const __m256i keyed = _mm256_xor_si256(raw, key);
      sum[index] =
          _mm256_add_epi64(sum[index], _mm256_mul_epu32(keyed, _mm256_srli_epi64(keyed, 32)));
      parity[index] = _mm256_xor_si256(parity[index], raw);
    }
    last_sum += compute_lane_term(load_lane_cell<Cell>(cells, 16), lane_keys.keys[round]);
    last_parity ^= load_lane_cell<Cell>(cells, 16);
  }
  for (std::size_t index = 0; index < 4; ++index) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(sums) + index, sum[index]);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(parities) + index, parity[index]);
  }
  sums[16] = last_sum;
  parities[16] = last_parity;
}
// NOLINTEND(portability-simd-intrinsics)
#else
template <class Cell>
static void sum_rounds(const std::byte* cells, std::size_t rounds, std::uint64_t* sums,
                       std::uint64_t* parities) {
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    std::uint64_t sum = 0;
    std::uint64_t parity = 0;
    for (std::size_t round = 0; round < rounds; ++round) {
      const std::uint64_t raw = load_lane_cell<Cell>(cells, round * lane_count + lane);
      sum += compute_lane_term(raw, lane_keys.keys[round]);
      parity ^= raw;
    }
    sums[lane] = sum;
    parities[lane] = parity;
  }
}
#endif

template <class Cell>
static void sum_typed_lanes(const std::byte* cells, std::size_t rows, std::uint64_t* sums,
                            std::uint64_t* parities) {
  const std::size_t rounds = rows / lane_count;
  sum_rounds<Cell>(cells, rounds, sums, parities);
  for (std::size_t lane = 0; lane < rows % lane_count; ++lane) {
    const std::uint64_t raw = load_lane_cell<Cell>(cells, rounds * lane_count + lane);
    sums[lane] += compute_lane_term(raw, lane_keys.keys[rounds]);
    parities[lane] ^= raw;
  }
}

static void sum_lanes(const std::byte* cells, std::size_t width, std::size_t rows,
                      std::uint64_t* sums, std::uint64_t* parities) {
  if (width == 8) return sum_typed_lanes<std::uint64_t>(cells, rows, sums, parities);
  if (width == 4) return sum_typed_lanes<std::uint32_t>(cells, rows, sums, parities);
  if (width == 2) return sum_typed_lanes<std::uint16_t>(cells, rows, sums, parities);
  sum_typed_lanes<std::uint8_t>(cells, rows, sums, parities);
}

}  // namespace mka
