#include <Random123/philox.h>

#include <bit>
#include <format>
#include <limits>
#include <mka/detail/core/random_stream.hpp>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/cell.hpp>
#include <stdexcept>

#include "platform/philox.hpp"

namespace mka::core {
namespace {

[[noreturn]] void throw_draw_range_error(std::uint32_t draw) {
  throw std::domain_error(
      std::format("draw number {} is out of range [0, {})", draw, RandomStream::max_draws));
}

}  // namespace

std::array<std::uint32_t, 4> RandomStream::generate_words(std::uint64_t id,
                                                          std::uint32_t counter) const {
  const auto block =
      philox4x32_R(philox_rounds, {{get_id_slot(id), get_id_generation(id), step, counter}},
                   make_philox_key(*this));
  return {block.v[0], block.v[1], block.v[2], block.v[3]};
}

std::uint64_t RandomStream::draw_uniform(std::uint64_t id, std::uint32_t draw,
                                         std::uint64_t max) const {
  if (draw >= max_draws) throw_draw_range_error(draw);
  // Rejection sampling: words that would bias the result are skipped. Incrementing the top byte of
  // `counter` generates more.
  for (std::uint32_t counter = draw;; counter += max_draws) {
    const auto block = generate_words(id, counter);
    if (max < std::numeric_limits<std::uint32_t>::max()) {
      const auto count = static_cast<std::uint32_t>(max + 1);
      for (const std::uint64_t word : block) {
        const auto low = static_cast<std::uint32_t>(word * count);
        if (low >= count || low >= (0 - count) % count) return word * count >> 32;
      }
      continue;
    }
    for (std::size_t half = 0; half < block.size(); half += 2) {
      const std::uint64_t bits = std::uint64_t{block[half]} << 32 | block[half + 1];
      const std::uint64_t value = bits >> std::countl_zero(max);
      if (value <= max) return value;
    }
  }
}

void RandomStream::generate_first_words(const std::uint64_t* ids, std::size_t first_row,
                                        std::span<std::uint32_t> out) const {
  const auto get_lane_id = [=](std::size_t lane) {
    return ids != nullptr ? ids[first_row + lane]
                          : make_id(static_cast<std::uint32_t>(first_row + lane), 1);
  };
  std::size_t word_count = 0;
#ifdef MKA_X86_DISPATCH
  if (get_active_isa() != Isa::baseline)
    word_count = generate_first_words_avx2(*this, get_lane_id, out);
#endif
  for (; word_count < out.size(); ++word_count)
    out[word_count] = generate_words(get_lane_id(word_count), 0)[0];
}

}  // namespace mka::core
