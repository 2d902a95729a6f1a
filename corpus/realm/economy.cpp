// Harvests, pops, prices, taxes and plague.

#include <algorithm>

#include "common.hpp"

namespace realm {
namespace {

constexpr Fixed min_pop_size = 300;
constexpr Fixed max_pop_size = 9'000;

void change_weather(Rows<Province> provinces, Random<"weather"> rng,
                    Write<Province::Rainfall> rainfall) {
  for (auto province : provinces)
    rainfall[province] = 0.7F + 0.6F * static_cast<float>(rng.fraction(province).to_double());
}

void harvest_food(Rows<Province> provinces, Now now, Read<Province::Fertility> fertility,
                  Read<Province::Rainfall> rainfall, Write<Province::Food> food) {
  const Fixed pace = Fixed::ratio(now.days, 180);
  for (auto province : provinces) {
    // Written so that a NaN fails the test: casting one to an integer differs between processors.
    const float rain = rainfall[province] > 0 ? std::min(rainfall[province], 2.0F) : 0;
    const Fixed crop =
        fertility[province] * Fixed::ratio(static_cast<std::int64_t>(rain * 100), 100);
    food[province] += (crop - food[province]) * pace;
  }
}

void count_population(Rows<Province> provinces, Groups<Pop::Home> pops_by_home,
                      Read<Pop::Size> size, Write<Province::People> people) {
  for (auto province : provinces) {
    Fixed sum;
    for (auto pop : pops_by_home[province]) sum += size[pop];
    people[province] = sum;
  }
}

/// Float sums depend on their order. A reduction makes the order deterministic.
struct Trade {
  double supply = 0;
  double demand = 0;

  void merge(const Trade& other) {
    supply += other.supply;
    demand += other.demand;
  }
  static constexpr auto record = describe("trade", "supply", "demand");
};

void sum_trade(Rows<Province> provinces, Read<Province::Food> food, Read<Province::People> people,
               Reduce<Trade> total) {
  for (auto province : provinces) {
    total->supply += food[province].to_double() * 0.9;
    total->demand += people[province].to_double();
  }
}

void set_price(Trade total, WriteAny<Market::Price> price) {
  price[the_market] = std::clamp(total.demand / std::max(total.supply, 1.0), 0.25, 4.0);
}

void pay_pop_wages(Rows<Pop> pops, Read<Market::Price> price, Read<Pop::Size> size,
                   Write<Pop::Wealth> wealth) {
  const Fixed wage = price[the_market] > 1 ? Fixed::ratio(1, 8) : Fixed::ratio(1, 10);
  for (auto pop : pops) wealth[pop] += size[pop] * wage - wealth[pop] / 12;
}

void grow_pops(Rows<Pop> pops, Random<"growth"> rng, Read<Pop::Home> home,
               Read<Province::Food> food, Read<Province::People> people, ReadVar<Plague> plague,
               Write<Pop::Size> size, Destroy<Pop> destroy) {
  for (auto pop : pops) {
    const Fixed spare_capacity = 1 - people[home[pop]] / std::max<Fixed>(food[home[pop]], 1);
    Fixed rate = std::clamp<Fixed>(spare_capacity, -1, 1) / 60 +
                 (rng.fraction(pop) - Fixed::ratio(1, 2)) / 50;
    if (plague.has(home[pop])) rate -= Fixed::ratio(1, 25);
    size[pop] += size[pop] * rate;
    if (size[pop] < min_pop_size) destroy(pop);
  }
}

struct Settlers {
  Ref<Province> province;
  Fixed size;
  std::uint16_t culture = 0;

  static constexpr auto record = describe("settlers", "province", "size", "culture");
};

/// With probability 1/40, a pop moves to a neighbouring province with a larger food surplus. A pop
/// above `max_pop_size` sends half of its people instead.
void migrate_pops(Rows<Pop> pops, Random<"migration"> rng, ReadLinks<Border> borders,
                  Read<Province::Food> food, Read<Province::People> people,
                  Read<Pop::Culture> culture, WriteSome<Pop::Home> home, WriteSome<Pop::Size> size,
                  Send<Settlers> send) {
  const auto get_food_surplus = [&](Ref<Province> province) {
    return food[province] - people[province];
  };
  for (auto pop : pops) {
    if (!rng.chance(pop, 1, 40)) continue;
    Ref<Province> best = home.get(pop);
    for (auto [neighbour, days] : borders.from(home.get(pop))) {
      if (get_food_surplus(neighbour) > get_food_surplus(best)) best = neighbour;
    }
    if (size.get(pop) > max_pop_size) {
      send(best, size[pop] /= 2, culture[pop]);
    } else if (get_food_surplus(best) > get_food_surplus(home.get(pop)) + size.get(pop)) {
      home[pop] = best;
    }
  }
}

void create_settler_pop(Settlers settlers, Create<Pop::Home, Pop::Size, Pop::Culture> create) {
  create(settlers.province, settlers.size, settlers.culture);
}

struct Merger {
  Id<Pop> small;
  Id<Pop> large;

  static constexpr auto record = describe("merger", "small", "large");
};

void assimilate_pops(Rows<Province> provinces, Groups<Pop::Home> pops_by_home, Read<Pop::Size> size,
                     Send<Merger> merge) {
  for (auto province : provinces) {
    const auto pops = pops_by_home[province];
    if (pops.size() <= 8) continue;
    Row<Pop> small = pops[0];
    Row<Pop> large = pops[1];
    for (auto pop : pops) {
      if (size[pop] < size[small]) small = pop;
      if (size[pop] > size[large]) large = pop;
    }
    if (small != large) merge(small.id(), large.id());
  }
}

void merge_pops(Merger merger, Entities<Pop> pops, WriteAny<Pop::Size> size, Destroy<Pop> destroy) {
  size[pops.find(merger.large).value()] += size.get(pops.find(merger.small).value());
  destroy(merger.small);
}

struct Levy {
  Id<Country> country;
  Fixed amount;

  static constexpr auto record = describe("levy", "country", "amount");
};

void collect_taxes(Rows<Province> provinces, Now now, Entities<Country> countries,
                   Groups<Pop::Home> pops_by_home, Read<Pop::Wealth> wealth,
                   Read<Province::Owner> owner, Read<Country::Tax> tax, Send<Levy> levy) {
  for (auto province : provinces) {
    const auto country = countries.find(owner[province]);
    if (!country) continue;
    Fixed base;
    for (auto pop : pops_by_home[province]) base += wealth[pop];
    levy(owner[province], base * tax[*country] * now.days / (100 * 100 * days_per_year));
  }
}

void receive_levy(Levy levy, Entities<Country> countries, WriteAny<Country::Treasury> treasury) {
  treasury[countries.find(levy.country).value()] += levy.amount;
}

bool set_tax(SetTax command, Entities<Country> countries, WriteAny<Country::Tax> tax) {
  const auto country = countries.find(command.country);
  if (!country || command.percent > 30) return false;
  tax[*country] = command.percent;
  return true;
}

struct Outbreak {
  Ref<Province> province;

  static constexpr auto record = describe("outbreak", "province");
};

struct PlagueEnds {
  Ref<Province> province;

  static constexpr auto record = describe("plague_ends", "province");
};

void spread_plague(Rows<Province> provinces, Random<"plague"> rng, ReadLinks<Border> borders,
                   ReadVar<Plague> plague, Emit<Outbreak> outbreak) {
  for (auto province : provinces) {
    std::int64_t risk = 1;
    for (auto [neighbour, days] : borders.to(province)) risk += plague.has(neighbour) ? 80 : 0;
    if (rng.chance(province, risk, 2'000) && !plague.has(province)) outbreak(province.ref());
  }
}

void begin_plague(Outbreak outbreak, Now now, WriteVar<Plague> plague, Timers<PlagueEnds> timers) {
  plague.set(outbreak.province);
  timers.set(now.date + 150, {outbreak.province});
}

void end_plague(PlagueEnds timer, WriteVar<Plague> plague) { plague.erase(timer.province); }

}  // namespace

void define_economy(Game& game) {
  game.system<change_weather>("weather", Every::year);
  game.system<harvest_food>("harvest", Every::day);
  game.system<count_population>("census", Every::week);
  game.system<sum_trade>("trade", {Every::week, 128});
  game.system<pay_pop_wages>("work", Every::month);
  game.system<grow_pops>("growth", Every::month);
  game.system<migrate_pops>("migration", Every::month);
  game.system<assimilate_pops>("assimilation", Every::year);
  game.system<collect_taxes>("taxes", Every::week);
  game.system<spread_plague>("plague", Every::month);
  game.message<set_price>();
  game.message<create_settler_pop>();
  game.message<merge_pops>();
  game.message<receive_levy>();
  game.command<set_tax>();
  game.on<begin_plague>("begin_plague");
  game.timer<end_plague>();
}

}  // namespace realm
