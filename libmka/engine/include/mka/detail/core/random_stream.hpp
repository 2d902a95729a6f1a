#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace mka::core {

/// Returns the FNV-1a hash of "stream/table", so that each stream and table has its own numbers.
constexpr std::uint64_t compute_stream_key(std::string_view stream, std::string_view table) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::string_view segment : {stream, std::string_view("/"), table}) {
    for (const char character : segment)
      hash = (hash ^ static_cast<unsigned char>(character)) * 0x100000001b3;
  }
  return hash;
}

/// The random numbers of one stream in one step: Philox4x32-10 of slot, generation, step and draw.
struct RandomStream {
  static constexpr std::uint32_t max_draws = 1 << 24;
  static constexpr std::size_t lane_count = 128;

  std::uint64_t key = 0;  ///< The world's seed XOR the stream's key.
  std::uint32_t step = 0;

  std::array<std::uint32_t, 4> generate_words(std::uint64_t id, std::uint32_t counter) const;

  /// Returns an unbiased number in [0, `max`] for entity `id` and draw number `draw`. Throws
  /// `std::domain_error` unless `draw` is below `max_draws`.
  std::uint64_t draw_uniform(std::uint64_t id, std::uint32_t draw, std::uint64_t max) const;

  /// Writes `generate_words(id, 0)[0]` to `out` for up to `lane_count` rows from `first_row` on.
  /// `ids` is null in a fixed table.
  void generate_first_words(const std::uint64_t* ids, std::size_t first_row,
                            std::span<std::uint32_t> out) const;

  /// Equals `draw_uniform(id, 0, max)`, but is faster, as it starts from the entity's `first_word`.
  std::uint64_t draw_uniform_from_word(std::uint32_t first_word, std::uint64_t id,
                                       std::uint64_t max) const {
    const std::uint64_t scaled = first_word * (max + 1);
    return static_cast<std::uint32_t>(scaled) > max ? scaled >> 32 : draw_uniform(id, 0, max);
  }
};

}  // namespace mka::core
