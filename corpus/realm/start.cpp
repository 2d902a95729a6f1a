// The start routines: a grid of provinces, divided among countries, with pops in each.

#include <array>
#include <string>
#include <vector>

#include "common.hpp"

namespace realm {
namespace {

// Each country starts as a block of provinces.
constexpr std::size_t block_width = 4;
constexpr std::size_t block_height = provinces_per_country / block_width;

struct Grid {
  explicit Grid(std::size_t provinces)
      : width(block_width *
              static_cast<std::size_t>(sqrt(Fixed(provinces / provinces_per_country)).floor())),
        full_rows(provinces / (width * block_height) * block_height) {}

  std::size_t width;
  std::size_t full_rows;

  /// Returns the block of `province`. Those after the last complete row of blocks are assigned in
  /// index order.
  std::size_t get_block(std::size_t province) const {
    const std::size_t row = province / width;
    if (row >= full_rows) return province / provinces_per_country;
    return row / block_height * (width / block_width) + province % width / block_width;
  }
};

void generate_terrain(Entities<Province> provinces, Random<"land"> rng, WriteText text,
                      WriteAny<Province::Name> name, WriteAny<Province::Land> land,
                      WriteAny<Province::Fertility> fertility,
                      WriteAny<Province::Rainfall> rainfall, WriteAny<Market::Price> price) {
  for (std::size_t number = 0; number < name_count; ++number) make_name(text, number);
  for (auto province : provinces) {
    name[province] = make_name(text, rng.pick(province, name_count));
    land[province] = static_cast<Terrain>(rng.pick(province, 3, 1));
    fertility[province] = rng.between(province, 20'000, 60'000, 2);
    rainfall[province] = 1;
  }
  price[the_market] = 1;
}

void create_borders(Entities<Province> provinces, Read<Province::Land> land,
                    WriteLinks<Border> borders) {
  const Grid grid(provinces.size());
  const auto link_provinces = [&](std::size_t a, std::size_t b) {
    if (b >= provinces.size()) return;
    const auto days = static_cast<std::uint8_t>(8 + 4 * static_cast<int>(land[provinces[a]]) +
                                                4 * static_cast<int>(land[provinces[b]]));
    borders.link(provinces[a], provinces[b], days);
    borders.link(provinces[b], provinces[a], days);
  };
  for (std::size_t index = 0; index < provinces.size(); ++index) {
    if ((index + 1) % grid.width != 0) link_provinces(index, index + 1);
    link_provinces(index, index + grid.width);
  }
}

void found_countries(Now now, Entities<Province> provinces, Read<Province::Name> name,
                     CreateCountry create, WriteAny<Province::Owner> owner) {
  const Grid grid(provinces.size());
  std::vector<Id<Country>> countries(provinces.size() / provinces_per_country);
  for (auto province : provinces) {
    Id<Country>& country = countries[grid.get_block(province.index())];
    if (!country)
      country = create(name[province], province.ref(), 10, provinces_per_country, now.date);
    owner[province] = country;
  }
}

void settle_pops(Entities<Province> provinces, Random<"settlers"> rng, Read<Province::Owner> owner,
                 Read<Province::Fertility> fertility,
                 Create<Pop::Home, Pop::Size, Pop::Wealth, Pop::Culture> create,
                 WriteAny<Province::Food> food, WriteAny<Province::People> people) {
  for (auto province : provinces) {
    const auto culture = static_cast<std::uint16_t>(get_id_slot(owner[province].raw()));
    for (std::uint32_t pop = 0; pop < 5; ++pop) {
      const Fixed size = fertility[province] / 10 + rng.between(province, 0, 3'000, pop);
      create(province.ref(), size, size, culture);
      people[province] += size;
    }
    food[province] = fertility[province];
  }
}

}  // namespace

Text make_name(WriteText text, std::size_t number) {
  static constexpr std::array prefixes{"Al", "Bel", "Cor", "Dun", "Er",  "Fal", "Gar", "Hal",
                                       "Is", "Jor", "Kel", "Lor", "Mar", "Nor", "Öst", "Ran"};
  static constexpr std::array suffixes{"a",   "ane", "dor", "ech", "en",  "ia",  "ic",  "in",
                                       "mar", "on",  "ric", "sa",  "tha", "und", "wen", "ys"};
  static_assert(prefixes.size() * suffixes.size() == name_count);
  return text.add(std::string(prefixes[number / suffixes.size()]) +
                  suffixes[number % suffixes.size()]);
}

void define_start(Game& game) {
  game.start<generate_terrain>("lay_land");
  game.start<create_borders>("draw_borders");
  game.start<found_countries>("found_countries");
  game.start<settle_pops>("settle_pops");
}

}  // namespace realm
