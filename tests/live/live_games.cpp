#include "live_games.hpp"

#include <array>
#include <mka/attach.hpp>
#include <vector>

namespace mka::test {
namespace caravan {
namespace {

struct Camel {
  std::uint32_t id = 0;
  std::int64_t load = 0;
  std::string name;
};
struct Caravan {
  std::uint64_t day = 0;
  std::vector<Camel> camels;
};

void describe(Describe<Caravan>& state) {
  state.value("day", &Caravan::day);
  state.table("camels", &Caravan::camels, key("id", &Camel::id))
      .field("load", &Camel::load)
      .field("name", &Camel::name);
}

CaravanOptions variant;  // NOLINT(cert-err58-cpp): only `define` reads it.

void define_game(Attach<Caravan>& game) {
  game.content("map", variant.map_hash);
  game.build(variant.release);
  game.start([](std::uint64_t seed) {
    return Caravan{0, {{1'000, static_cast<std::int64_t>(seed), "Leader"}}};
  });
  game.step([misnaming_step = variant.misnaming_step](Caravan& caravan) {
    for (Camel& camel : caravan.camels) camel.load += camel.load / 7 % 5 + 1;
    end_part("loading");
    const auto day = static_cast<std::uint32_t>(++caravan.day);
    caravan.camels.push_back(
        {day, 3, (day == misnaming_step ? "Stray " : "Camel ") + std::to_string(day)});
    end_part("naming");
  });
  if (variant.is_restorable) game.restorable();
  if (!variant.has_commands) return;
  game.input("reload", [](Caravan& caravan, std::span<const std::byte> amount) {
    caravan.camels.back().load += std::to_integer<int>(amount[0]);
  });
  game.bot("driver", [](Caravan& caravan, BotOrders& orders) {
    if (caravan.day % 3 != 0)
      orders.send(0, "reload", std::array{static_cast<std::byte>(caravan.day)});
  });
}

}  // namespace
}  // namespace caravan

GamePtr define_caravan_game(const CaravanOptions& variant) {
  caravan::variant = variant;
  return Catalog{{{"caravan", "", attach(caravan::define_game)}}}.define("caravan");
}

}  // namespace mka::test
