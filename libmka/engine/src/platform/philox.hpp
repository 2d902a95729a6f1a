#pragma once

#include <Random123/philox.h>

#include <mka/detail/core/random_stream.hpp>
#include <mka/internal/platform/vector.hpp>

#ifdef MKA_X86_DISPATCH
#include <immintrin.h>
#endif

namespace mka::core {

inline constexpr int philox_rounds = 10;

inline philox4x32_key_t make_philox_key(RandomStream random_stream) {
  return {{static_cast<std::uint32_t>(random_stream.key),
           static_cast<std::uint32_t>(random_stream.key >> 32)}};
}

#ifdef MKA_X86_DISPATCH
/// Fills `out` with first words, using hand-vectorised Philox rounds, as GCC's auto-vectorised code
/// is slower than scalar code. Each word is the low half of a 64-bit lane. Returns the number of
/// words written, a multiple of 16; the caller generates the rest.
template <class GetLaneId>
MKA_TARGET("avx2")
std::size_t generate_first_words_avx2(RandomStream random_stream, const GetLaneId& get_lane_id,
                                      std::span<std::uint32_t> out) {
  using Words = detail::Vector<std::uint64_t, 32>;
  // Interleaving several vectors hides the latency between dependent rounds.
  constexpr std::size_t vector_count = 4;
  const __m256i first_factor = _mm256_set1_epi64x(PHILOX_M4x32_0);
  const __m256i second_factor = _mm256_set1_epi64x(PHILOX_M4x32_1);
  std::size_t word_count = 0;
  for (; word_count + 4 * vector_count <= out.size(); word_count += 4 * vector_count) {
    Words state[vector_count][4];
    for (std::size_t vector_index = 0, lane = word_count; vector_index < vector_count;
         ++vector_index, lane += 4) {
      state[vector_index][1] = Words{get_lane_id(lane), get_lane_id(lane + 1),
                                     get_lane_id(lane + 2), get_lane_id(lane + 3)};
      state[vector_index][0] = state[vector_index][1] >> 32;
      state[vector_index][2] = Words{} + random_stream.step;
      state[vector_index][3] = Words{};
    }
    philox4x32_key_t key = make_philox_key(random_stream);
    for (int round = 0; round < philox_rounds; ++round, key = _philox4x32bumpkey(key)) {
      for (auto& [a, b, c, d] : state) {
        const auto first = Words(_mm256_mul_epu32(__m256i(a), first_factor));
        const auto second = Words(_mm256_mul_epu32(__m256i(c), second_factor));
        a = second >> 32 ^ b ^ key.v[0];
        c = first >> 32 ^ d ^ key.v[1];
        b = second;
        d = first;
      }
    }
    for (std::size_t lane = 0; lane < 4 * vector_count; ++lane) {
      out[word_count + lane] = static_cast<std::uint32_t>(state[lane / 4][0][lane % 4]);
    }
  }
  return word_count;
}
#endif

}  // namespace mka::core
