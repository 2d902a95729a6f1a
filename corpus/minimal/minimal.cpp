#include "minimal.hpp"

#include <algorithm>
#include <mka/game.hpp>

namespace minimal {
namespace {

using namespace mka;

struct Village : Table<"villages"> {
  using People = Column<Village, "people", std::int32_t>;
  using Grain = Column<Village, "grain", Fixed>;
};

void populate_villages(Entities<Village> villages, Random<"settlers"> rng,
                       WriteAny<Village::People> people) {
  for (auto village : villages) {
    people[village] = static_cast<std::int32_t>(rng.between(village, 50, 500));
  }
}

void harvest_grain(Rows<Village> villages, Random<"weather"> rng, Read<Village::People> people,
                   Write<Village::Grain> grain) {
  for (auto village : villages) {
    const Fixed surplus = people[village] * (rng.fraction(village) - Fixed::ratio(1, 2));
    grain[village] = std::max<Fixed>(grain[village] + surplus, 0);
  }
}

void update_population(Rows<Village> villages, Read<Village::Grain> grain,
                       Write<Village::People> people) {
  for (auto village : villages) {
    people[village] = std::max(people[village] + (grain[village] > people[village] ? 1 : -1), 1);
  }
}

struct SendGrain {
  Ref<Village> from;
  Ref<Village> to;
  Fixed amount;

  static constexpr auto record = describe("send_grain", "from", "to", "amount");
};

bool send_grain(SendGrain command, WriteAny<Village::Grain> grain) {
  if (command.amount <= 0 || command.amount > grain.get(command.from)) return false;
  grain[command.from] -= command.amount;
  grain[command.to] += command.amount;
  return true;
}

}  // namespace

void define(Game& game) {
  const auto villages = game.setting("villages", 100, 1, 10'000'000, "how many villages there are");
  game.calendar(Date::of(1200, 1, 1));
  game.table<Village::People, Village::Grain>({.rows = static_cast<std::size_t>(villages)});
  game.start<populate_villages>("settle");
  game.system<harvest_grain>("farm", Every::day);
  game.system<update_population>("grow", Every::month);
  game.command<send_grain>();
}

}  // namespace minimal
