// Faults in start routines, which a game that is loaded from a save does not run.

#include <memory>
#include <random>

#include "state.hpp"

namespace faults {

using namespace mka;

void define_start_faults(Game& game, std::string_view fault) {
  const bool is_unseeded = fault == "unseeded_start";
  const bool is_cached = fault == "start_cache";
  const auto all_land = std::make_shared<std::int64_t>();

  game.start("survey", [=](Towns towns, Random<"survey"> rng, WriteAny<Town::Land> land) {
    // The bug: map generation uses a generator that is not derived from the game's seed.
    std::minstd_rand private_rng(is_unseeded ? std::random_device()() : 1);
    for (auto town : towns) {
      const auto acres = is_unseeded ? private_rng() % 900 : rng.pick(town, 900);
      land[town] = static_cast<std::int32_t>(acres) + 100;
      if (is_cached) *all_land += land[town];
    }
  });
  game.system("rents", Every::week,
              [=](Towns towns, Read<Town::Land> land, WriteAny<Town::Rent> rent) {
                // The bug: the total is computed by the start routine and is not saved, so it is
                // zero in a loaded game.
                std::int64_t total = *all_land;
                for (auto town : towns) total += is_cached ? 0 : land[town];
                for (auto town : towns)
                  rent[town] = static_cast<std::int32_t>((total + land[town]) % 1'000);
              });
}

}  // namespace faults
