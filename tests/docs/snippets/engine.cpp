// The code blocks of docs/engine.md.

#include <array>
#include <cstdint>
#include <mka/game.hpp>

namespace docs::engine {

struct Country : mka::Table<"countries", mka::dynamic> {};

struct Good : mka::Table<"goods"> {
  using Price = mka::Column<Good, "price", std::int32_t>;
};

struct Province : mka::Table<"provinces"> {
  using Growth = mka::Column<Province, "growth", mka::Fixed>;
  using Population = mka::Column<Province, "population", mka::Fixed>;
};

struct Army : mka::Table<"armies", mka::dynamic> {
  using Location = mka::Column<Army, "location", mka::Ref<Province>>;
};

struct Pop : mka::Table<"pops", mka::dynamic> {
  using Home = mka::Column<Pop, "province", mka::Ref<Province>, mka::group_key>;
  using Nation = mka::Column<Pop, "nation", mka::Id<Country>, mka::OnDelete::cascade>;
  using Size = mka::Column<Pop, "size", mka::Fixed>;
};

void declare_pops(mka::Game& game) {
  game.table<Pop::Home, Pop::Nation, Pop::Size>({.rows = 100'000, .archive = true});
}

using Price = mka::Column<Province, "price", mka::Per<Good, mka::Fixed>>;
using Soldiers = mka::Column<Army, "soldiers", std::array<std::int32_t, 3>>;

void double_prices(mka::Rows<Province> provinces, mka::Entities<Good> goods,
                   mka::Write<Price> prices) {
  for (auto good : goods) {
    const auto price = prices[good];
    for (auto province : provinces) price[province] *= 2;
  }
}

using ArmyPath = mka::ListVar<Army, "path", mka::Ref<Province>>;

void move_armies(mka::Entities<Army> armies, mka::WriteVar<ArmyPath> path,
                 mka::WriteAny<Army::Location> location) {
  for (auto army : armies) {
    if (const auto next = path.front(army)) {
      location[army] = *next;
      path.pop_front(army);
    }
  }
}

void grow_pops(mka::Rows<Pop> batch, mka::OwnGroups<Pop::Home> groups,
               mka::ReadOwn<Province::Growth> growth, mka::Write<Pop::Size> size) {
  for (auto [province, pops] : groups.split(batch)) {
    for (auto pop : pops) size[pop] += growth[province];
  }
}

void count_population(mka::Rows<Province> provinces, mka::OwnGroups<Pop::Home> groups,
                      mka::ReadOwn<Pop::Size> size, mka::Write<Province::Population> population) {
  for (auto province : provinces) {
    population[province] = 0;
    for (auto pop : groups[province]) population[province] += size[pop];
  }
}

void declare_routines(mka::Game& game) {
  game.table<Army::Location, Soldiers>();
  game.system<double_prices>("prices", mka::Every::day);
  game.system<move_armies>("movement", mka::Every::day);
  game.system<grow_pops>("growth", mka::Every::day);
  game.system<count_population>("census", mka::Every::day);

  game.migration("prices are in cents, and the crown gets their sum", [](mka::Migrator& save) {
    save.declare_rows<Good>({"wool", "tea"});
    save.declare_start_values([&] { save.set<Good::Price>(save.row<Good>("tea"), 5); });
  });
}

}  // namespace docs::engine
