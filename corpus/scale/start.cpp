#include <vector>

#include "scale.hpp"

namespace scale {
namespace {

using namespace mka;

/// SplitMix64 rather than the engine's numbers, so that any program can build the same world.
struct Noise {
  std::uint64_t seed;

  std::int64_t operator()(std::uint64_t field, std::uint64_t row, std::uint64_t count) const {
    std::uint64_t z = seed + 0x9E3779B97F4A7C15 * ((field << 32) + row + 1);
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return static_cast<std::int64_t>((z ^ (z >> 31)) % count);
  }
};

void set_taxes(Now now, Entities<Country> countries, WriteAny<Country::Tax> tax) {
  for (auto country : countries) tax[country] = 50 + Noise{now.seed}(0, country.index(), 200);
}

void assign_pop_locations(Now now, Entities<Pop> pops, Entities<Location> locations,
                          WriteAny<Pop::Home> home) {
  std::vector<std::uint32_t> counts(locations.size());
  for (auto pop : pops) ++counts[Noise{now.seed}(1, pop.index(), locations.size())];
  std::size_t next = 0;
  for (auto location : locations) {
    for (std::uint32_t remaining = counts[location.index()]; remaining > 0; --remaining)
      home[pops[next++]] = location.ref();
  }
}

void fill_pops(Now now, Entities<Pop> pops, Read<Pop::Home> home, WriteAny<Pop::Size> size,
               WriteAny<Pop::Wealth> wealth, WriteAny<Pop::Satisfaction> satisfaction,
               WriteAny<Pop::Literacy> literacy, WriteAny<Pop::Founded> founded,
               WriteAny<Pop::Culture> culture, WriteAny<Pop::Religion> religion,
               WriteAny<Pop::Kind> kind) {
  const Noise noise{now.seed};
  for (auto pop : pops) {
    const std::uint64_t p = pop.index();
    const std::uint64_t l = home[pop].row;
    size[pop] = (10 + noise(2, p, 32U << noise(3, p, 10))) << 16;
    wealth[pop] = size.get(pop) * noise(4, p, 16);
    satisfaction[pop] = 32'768;
    literacy[pop] = (noise(5, l, 64) + noise(6, p, 16)) * 655;
    founded[pop] = static_cast<std::int32_t>(noise(7, p, 8) != 0 ? 0 : -noise(8, p, 36'500));
    culture[pop] = static_cast<std::uint16_t>(noise(9, p, 5) != 0 ? noise(10, l / 40, 600)
                                                                  : noise(11, p, 600));
    religion[pop] =
        static_cast<std::uint8_t>(noise(12, p, 8) != 0 ? noise(13, l / 400, 40) : noise(14, p, 40));
    kind[pop] = static_cast<std::uint8_t>(noise(15, p, 8));
  }
}

void fill_locations(Now now, Entities<Location> locations, Entities<Country> countries,
                    Groups<Pop::Home> pops_by_home, Read<Pop::Size> size,
                    WriteAny<Location::Owner> owner, WriteAny<Location::Wage> wage,
                    WriteAny<Location::Population> population,
                    WriteAny<Location::Capacity> capacity) {
  const Noise noise{now.seed};
  for (auto location : locations) {
    const std::uint64_t l = location.index();
    owner[location] = {static_cast<std::uint32_t>(l * countries.size() / locations.size())};
    wage[location] = 512 + noise(16, l, 1'536);
    std::int64_t people = 0;
    for (auto pop : pops_by_home[location]) people += size[pop];
    population[location] = people;
    capacity[location] = 65'536 + people * (80 + noise(17, l, 120)) / 100;
  }
}

}  // namespace

void define_start(Game& game) {
  game.start<set_taxes>("set_taxes");
  game.start<assign_pop_locations>("place_pops");
  game.start<fill_pops>("fill_pops");
  game.start<fill_locations>("fill_locations");
}

}  // namespace scale
