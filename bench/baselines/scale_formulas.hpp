#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <mka/detail/core/random_stream.hpp>
#include <numeric>
#include <span>
#include <vector>

#include "scale_baselines.hpp"

// The formulas of the game `scale`, shared by the baselines. A pop's cells are integers, or
// components that convert to and from integers.

namespace mka::bench {

/// Pops are sorted by location. Returns offsets: location `l` has the pops `[l]` to `[l + 1] - 1`.
inline std::vector<std::uint32_t> compute_pop_offsets(const Columns& columns) {
  std::vector<std::uint32_t> first(columns.at("locations.wage").size() + 1);
  for (const std::int64_t home : columns.at("pops.location")) ++first[home + 1];
  std::partial_sum(first.begin(), first.end(), first.begin());
  return first;
}

/// Updates the `count` pops of one location.
template <class Size, class Wealth>
void grow_pops(Size* __restrict size, Wealth* __restrict wealth, std::size_t count,
               std::int64_t growth, std::int64_t wage) {
  for (std::size_t pop = 0; pop < count; ++pop) {
    const std::int64_t grown = size[pop] + ((size[pop] * growth) >> 24);
    size[pop] = Size{grown};
    wealth[pop] = Wealth{wealth[pop] + ((grown * wage) >> 16) - (wealth[pop] >> 9)};
  }
}

inline std::int64_t compute_growth(std::int64_t population, std::int64_t capacity,
                                   std::int64_t day) {
  const std::int64_t divisor = std::max<std::int64_t>(capacity, 1);
  return std::clamp<std::int64_t>((divisor - population) * 2048 / divisor, -2048, 2048) +
         day % 365 - 182;
}

inline std::int64_t compute_tax(std::int64_t population, std::int64_t wage, std::int64_t rate) {
  return ((population * wage) >> 16) * rate / 1000;
}

struct ScaleClock {
  std::uint64_t seed = 0;
  Date start;
  std::int32_t day = 0;

  /// Returns the pops whose satisfaction is updated on this day. Each is updated once a month.
  RowRange get_daily_rows(std::size_t pops) const {
    const Date date = start + day;
    const auto get_first_row = [&](std::uint64_t day_index) {
      return static_cast<std::size_t>((day_index << 32) / date.days_in_month() * pops >> 32);
    };
    return {get_first_row(date.day() - 1), get_first_row(date.day())};
  }
};

/// Uses MKA's vectorised Philox, so random numbers cost the same in MKA and in the baselines.
template <class Satisfaction, class Size, class Wealth>
void update_satisfaction(Satisfaction* __restrict satisfaction, const Size* size,
                         const Wealth* wealth, std::size_t pops, const ScaleClock& clock) {
  const core::RandomStream rng{clock.seed ^ core::compute_stream_key("mood", "pops"),
                               static_cast<std::uint32_t>(clock.day)};
  const RowRange rows = clock.get_daily_rows(pops);
  std::array<std::uint32_t, core::RandomStream::lane_count> words{};
  for (std::size_t first = rows.first; first < rows.end; first += words.size()) {
    const std::size_t count = std::min(words.size(), rows.end - first);
    rng.generate_first_words(nullptr, first, {words.data(), count});
    for (std::size_t pop = first; pop < first + count; ++pop) {
      const auto roll = static_cast<std::int64_t>(rng.draw_uniform_from_word(
          words[pop - first], make_id(static_cast<std::uint32_t>(pop), 1), 1024));
      const std::int64_t change = (wealth[pop] > size[pop] * 8 ? 256 : -256) + roll - 512;
      satisfaction[pop] =
          Satisfaction{std::clamp<std::int64_t>(satisfaction[pop] + change, 0, 65536)};
    }
  }
}

/// Combines `hash` with the XXH3 hash of each array.
template <class... Arrays>
std::uint64_t hash_arrays(std::uint64_t hash, const Arrays&... arrays) {
  ((hash = hash * 31 + XXH3_64bits(arrays.data(), std::span(arrays).size_bytes())), ...);
  return hash;
}

}  // namespace mka::bench
