#pragma once

#include <cstdint>
#include <mka/game.hpp>

/// The benchmark world: countries, locations and pops, with one step a day.
namespace scale {

struct Country : mka::Table<"countries"> {
  using Tax = mka::Column<Country, "tax", std::int64_t>;
  using Treasury = mka::Column<Country, "treasury", std::int64_t>;
};

struct Location : mka::Table<"locations"> {
  using Owner = mka::Column<Location, "owner", mka::Ref<Country>>;
  using Wage = mka::Column<Location, "wage", std::int64_t>;
  using Population = mka::Column<Location, "population", std::int64_t>;
  using Capacity = mka::Column<Location, "capacity", std::int64_t>;
  using Growth = mka::Column<Location, "growth", std::int64_t>;
};

struct Pop : mka::Table<"pops"> {
  using Home = mka::Column<Pop, "location", mka::Ref<Location>, mka::group_key>;
  using Size = mka::Column<Pop, "size", std::int64_t>;
  using Wealth = mka::Column<Pop, "wealth", std::int64_t>;
  using Satisfaction = mka::Column<Pop, "satisfaction", std::int64_t>;
  using Literacy = mka::Column<Pop, "literacy", std::int64_t>;
  using Founded = mka::Column<Pop, "founded", std::int32_t>;
  using Culture = mka::Column<Pop, "culture", std::uint16_t>;
  using Religion = mka::Column<Pop, "religion", std::uint8_t>;
  using Kind = mka::Column<Pop, "kind", std::uint8_t>;
};

struct SetTax {
  mka::Ref<Country> country;
  std::int64_t rate = 0;

  static constexpr auto record = mka::describe("set_tax", "country", "rate");
};

struct Grant {
  mka::Ref<Pop> pop;
  std::int64_t amount = 0;

  static constexpr auto record = mka::describe("grant", "pop", "amount");
};

void define_game(mka::Game& game);
void define_start(mka::Game& game);

}  // namespace scale
