// Provinces produce goods, and caravans transport them. Goods and provinces come from data files,
// which differ between releases 1 and 2.

#include "trade.hpp"

#include <algorithm>
#include <memory>
#include <mka/game.hpp>
#include <span>
#include <string_view>

#include "content.hpp"

namespace trade {
namespace {

using namespace mka;

struct Good : Table<"goods"> {
  using Delivered = Column<Good, "delivered", Fixed>;
};

struct Province : Table<"provinces"> {
  using Land = Column<Province, "terrain", Terrain>;
  using People = Column<Province, "people", std::int32_t>;
  using Produces = Column<Province, "produces", Ref<Good>>;
  using Stock = Column<Province, "stock", Per<Good, Fixed>>;
  using Price = Column<Province, "price", Per<Good, Fixed>>;
};

struct Caravan : Table<"caravans", dynamic> {
  using At = Column<Caravan, "at", Ref<Province>, group_key>;
  using Label = Column<Caravan, "name", Text>;
  using Cargo = Column<Caravan, "cargo", Ref<Good>>;
  using Load = Column<Caravan, "load", Fixed>;
  using Days = Column<Caravan, "days", std::array<std::int32_t, 4>>;  // Spent in each terrain.
};

using Stock = Province::Stock;
using People = Province::People;
using Road = FrozenRelation<"road", Province, Province>;
using Route = ListVar<Caravan, "route", Ref<Province>>;
using Tariff = MapVar<Province, "tariff", Ref<Good>>;

struct Dispatch {
  std::string_view name;
  Ref<Good> cargo;
  std::span<const Ref<Province>> route;  // Includes the starting province.

  static constexpr auto record = describe("dispatch", "name", "cargo", "route");
};

struct SetTariff {
  Ref<Province> province;
  Ref<Good> good;
  std::uint8_t percent = 0;

  static constexpr auto record = describe("set_tariff", "province", "good", "percent");
};

struct TariffEnds {
  Ref<Province> province;
  Ref<Good> good;

  static constexpr auto record = describe("tariff_ends", "province", "good");
};

/// These are also the values that a row gets when a patch adds it to an old save.
void define_start(Game& game, const std::shared_ptr<const Content>& content) {
  game.start("settle", [content](Entities<Province> provinces, Entities<Good> goods,
                                 WriteAny<Province::Land> land, WriteAny<Province::People> people,
                                 WriteAny<Province::Produces> produces,
                                 WriteAny<Province::Price> price, WriteLinks<Road> roads) {
    for (auto province : provinces) {
      const Content::Province& data = content->provinces[province.index()];
      land[province] = data.terrain;
      people[province] = data.people;
      produces[province] = {data.produces};
      for (auto good : goods) price[good][province] = content->goods[good.index()].price;
      for (const std::uint32_t other : data.roads) {
        roads.link(province, provinces[other]);
        roads.link(provinces[other], province);
      }
    }
  });
}

/// Each inner loop runs along the columns of one good, so it can be vectorised.
void define_market(Game& game, const std::shared_ptr<const Content>& content) {
  game.system("market", Every::day,
              [content](Rows<Province> provinces, Entities<Good> goods,
                        Read<Province::People> people, Read<Province::Produces> produces,
                        Write<Province::Stock> stocks, Write<Province::Price> prices) {
                constexpr Fixed thousandth = Fixed::ratio(1, 1'000);
                for (auto province : provinces) {
                  stocks[produces[province]][province] += people[province] * thousandth;
                }
                for (auto good : goods) {
                  const auto [base, demand] = content->goods[good.index()];
                  const auto stock = stocks[good];
                  const auto price = prices[good];
                  for (auto province : provinces) {
                    const Fixed remaining =
                        stock[province] - people[province] * thousandth * demand;
                    const Fixed fair = base * (remaining < 0 ? Fixed(2) : Fixed::ratio(1, 2));
                    stock[province] = std::max<Fixed>(remaining, 0);
                    price[province] += (fair - price[province]) * Fixed::ratio(1, 50);
                  }
                }
              });
}

/// A caravan needs ten days to cross a province.
void move_caravans(Entities<Caravan> caravans, WriteAny<Caravan::At> location,
                   WriteVar<Route> route, Read<Caravan::Cargo> cargo, Read<Caravan::Load> load,
                   WriteAny<Caravan::Days> days, Read<Province::Land> land, ReadVar<Tariff> tariff,
                   WriteAny<Province::Stock> stock, WriteAny<Good::Delivered> delivered,
                   Destroy<Caravan> disband) {
  for (auto caravan : caravans) {
    const Ref<Province> here = location.get(caravan);
    if (++days[static_cast<std::size_t>(land[here])][caravan] % 10 != 0) continue;
    if (const auto next = route.front(caravan)) {
      location[caravan] = *next;
      route.pop_front(caravan);
      continue;
    }
    const Fixed amount = load[caravan] * (1 - tariff.get(here, cargo[caravan]));
    stock[cargo[caravan]][here] += amount;
    delivered[cargo[caravan]] += amount;
    disband(caravan);
  }
}

bool dispatch_caravan(const Dispatch& command, ReadLinks<Road> roads,
                      WriteAny<Province::Stock> stock,
                      Create<Caravan::At, Caravan::Label, Caravan::Cargo, Caravan::Load> create,
                      WriteVar<Route> route, WriteText text) {
  const auto lacks_road = [&](Ref<Province> from, Ref<Province> to) {
    return !roads.has(from, to);
  };
  if (command.route.size() < 2 || command.name.size() > 40 ||
      std::ranges::adjacent_find(command.route, lacks_road) != command.route.end()) {
    return false;
  }
  const Fixed load = stock[command.cargo].get(command.route[0]) / 2;
  if (load < 1) return false;
  stock[command.cargo][command.route[0]] -= load;
  route.assign(create(command.route[0], text.add(command.name), command.cargo, load),
               command.route.subspan(1));
  return true;
}

bool set_tariff(SetTariff command, Now now, WriteVar<Tariff> tariff, Timers<TariffEnds> timers) {
  if (command.percent > 100 || tariff.has(command.province, command.good)) return false;
  tariff.set(command.province, command.good, Fixed::ratio(command.percent, 100));
  timers.set(now.date + 180, {command.province, command.good});
  return true;
}

void end_tariff(TariffEnds ended, WriteVar<Tariff> tariff) {
  tariff.erase(ended.province, ended.good);
}

/// At random intervals, sets tariffs and sends each province's good along the roads while its price
/// does not fall.
void run_merchant_bot(Entities<Province> provinces, Entities<Good> goods, Random<"merchant"> rng,
                      Read<Province::Produces> produces, Read<Province::Price> prices,
                      ReadLinks<Road> roads, Issue<Dispatch> send, Issue<SetTariff> levy) {
  for (auto province : provinces) {
    if (rng.chance(province, 1, 60)) {
      levy(0, {province.ref(), goods[rng.pick(province, goods.size(), 1)].ref(), 20});
    }
    if (!rng.chance(province, 1, 15, 2)) continue;
    const auto price = prices[produces[province]];
    std::array<Ref<Province>, 4> route{province.ref()};
    std::size_t stop_count = 1;
    for (; stop_count < route.size(); ++stop_count) {
      Ref<Province>& best = route[stop_count] = route[stop_count - 1];
      for (const auto link : roads.from(route[stop_count - 1])) {
        if (price[link.first] >= price[best]) best = link.first;
      }
      if (best == route[stop_count - 1]) break;
    }
    send(0, {"Merchants", produces[province], std::span(route).first(stop_count)});
  }
}

void merge_good(Migrator& save, Ref<Good> from, Ref<Good> to) {
  save.set<Good::Delivered>(to, save.get<Good::Delivered>(from) + save.get<Good::Delivered>(to));
  for (const auto province : save.all<Province>()) {
    save.set<Stock>(province, to, save.get<Stock>(province, from) + save.get<Stock>(province, to));
    if (save.has<Tariff>(province, to))
      save.erase<Tariff>(province, from);  // Otherwise `to` inherits it.
  }
}

/// Release 2 removes silk, adds tea, reorders the other goods and splits the vale. The new rows,
/// the new order and all references need no code.
void define_migration(Game& game) {
  game.replace_row("goods", "silk", "wool");
  game.drop_column("provinces", "price[silk]");
  game.migration("silk becomes wool, and the vale is split", [](Migrator& save) {
    const auto silk = save.find_row<Good>("silk");
    const auto upper = save.find_row<Province>("upper_vale");
    if (silk) merge_good(save, *silk, save.row<Good>("wool"));
    if (!upper) return;  // The save was made with data files of its own.
    const auto vale = save.row<Province>("vale"), highlands = save.row<Province>("highlands");
    save.set<People>(vale, save.get<People>(vale) - save.get<People>(*upper));
    save.unlink<Road>(vale, highlands);
    save.unlink<Road>(highlands, vale);
  });
}

}  // namespace

void define_game(Game& game) {
  const auto release = game.setting("release", 2, 1, 2, "the release that starts a new game");
  const auto content = std::make_shared<const Content>(load_content(game, release));
  game.build(std::to_string(release) + ".0");
  game.calendar(Date::of(1600, 1, 1));

  game.table<Good::Delivered>({.names = content->good_names});
  game.table<Province::Land, Province::People, Province::Produces, Province::Stock,
             Province::Price>({.names = content->province_names});
  game.table<Caravan::At, Caravan::Label, Caravan::Cargo, Caravan::Load, Caravan::Days>(
      {.rows = 4 * content->provinces.size(), .archive = true});
  game.relations<Road>();
  game.variables<Route, Tariff>();
  if (release >= 2) define_migration(game);

  define_start(game, content);
  define_market(game, content);
  game.system<move_caravans>("travel", Every::day);
  game.command<dispatch_caravan>();
  game.command<set_tariff>();
  game.timer<end_tariff>();
  game.bot<run_merchant_bot>("merchant");
}

GameSource create_game_source() {
  GameSource source(define_game);
  source.define = [any_release = source.define](const GameRequest& request) {
    GameRequest latest = request;
    if (request.stored != nullptr) latest.settings.erase("release");
    return any_release(latest);
  };
  return source;
}

}  // namespace trade
