// Faults that depend on the process environment: heap, clock and locale.

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <locale>
#include <memory>
#include <numeric>
#include <sstream>
#include <vector>

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

using Companies = std::array<unsigned char, 200>;

MKA_NOINLINE std::unique_ptr<Companies> allocate_companies(bool is_initialized) {
  return is_initialized ? std::make_unique<Companies>()
                        : std::make_unique_for_overwrite<Companies>();
}

void define_muster(Game& game, bool is_faulty) {
  game.system("muster", Every::week, [is_faulty](Towns towns, Now now, WriteAny<Town::Levy> levy) {
    // The bug: only 40 elements are initialized, and all are summed.
    const auto companies = allocate_companies(!is_faulty);
    std::fill_n(companies->begin(), 40, 100);
    const auto town = towns[static_cast<std::size_t>(now.step % town_count)];
    levy[town] = std::accumulate(companies->begin(), companies->end(), 0);
  });
}

void define_auction(Game& game, bool is_faulty) {
  game.system("auction", Every::week, [is_faulty](Towns towns, WriteAny<Town::Rank> rank) {
    std::vector<std::unique_ptr<std::size_t>> bids;
    for (std::size_t town = 0; town < 12; ++town)
      bids.push_back(std::make_unique<std::size_t>(town));
    // The bug: this sorts the pointers, not the bids.
    if (is_faulty) std::ranges::sort(bids, std::less());
    std::int32_t position = 0;
    for (const auto& bid : bids) rank[towns[*bid]] = ++position;
  });
}

/// `Tick` is the resolution at which the clock is read.
template <class Tick>
void define_omens(Game& game, bool is_faulty) {
  game.system("omens", Every::week,
              [is_faulty](Towns towns, Random<"omens"> rng, WriteAny<Town::Omen> omen) {
                // The bug: the system clock is used as a random number.
                const auto time = std::chrono::system_clock::now().time_since_epoch();
                const auto ticks = std::chrono::duration_cast<Tick>(time).count();
                for (auto town : towns) {
                  const auto limit = static_cast<std::int64_t>(town.index()) + 100;
                  omen[town] = static_cast<std::int32_t>(is_faulty ? ticks % limit
                                                                   : rng.between(town, 0, limit));
                }
              });
}

void define_wages(Game& game, bool is_faulty) {
  game.system("wages", Every::week,
              [is_faulty](Towns towns, Read<Town::People> people, WriteAny<Town::Wage> wage) {
                // The bug: the stream parses "1.250" in the player's locale.
                std::istringstream content("1.250");
                if (!is_faulty) content.imbue(std::locale::classic());
                double rate = 0;
                content >> rate;
                for (auto town : towns)
                  wage[town] = static_cast<std::int32_t>(rate * (people[town] % 100));
              });
}

}  // namespace

void define_environment_faults(Game& game, std::string_view fault) {
  define_muster(game, fault == "uninitialised");
  define_auction(game, fault == "pointer_order");
  if (fault == "wall_seconds") {
    define_omens<std::chrono::seconds>(game, true);
  } else {
    define_omens<std::chrono::microseconds>(game, fault == "wall_clock");
  }
  define_wages(game, fault == "locale");
}

}  // namespace faults
