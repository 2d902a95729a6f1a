#pragma once

#include <algorithm>
#include <mka/game.hpp>

// A game whose commands have every kind of field, and whose armies walk along lists.

namespace mka::test::marches {

enum class Stance : std::int8_t { flee = -1, hold, charge };

struct Field : Table<"fields"> {
  using Visits = Column<Field, "visits", std::uint32_t>;
};
struct Army : Table<"armies"> {
  using Banner = Column<Army, "banner", Text>;
};
using Route = ListVar<Army, "route", Ref<Field>>;
using Wages = ListVar<Army, "wages", Fixed>;

inline constexpr std::uint32_t field_count = 16;
inline constexpr Ref<Field> swamp{13};

struct March {
  std::string banner = {};
  std::vector<Ref<Field>> route = {};
  std::array<std::int16_t, 3> sliders = {};
  std::vector<std::byte> note = {};
  bool forced = false;
  Stance stance = Stance::hold;
  std::vector<Stance> plans = {};
  std::vector<bool> rests = {};
  Ref<Army> army = {};
  std::vector<Id<Army>> escorts = {};
  std::vector<Fixed> wages = {};
  double haste = 0;

  static constexpr auto record =
      describe("march", "banner", "route", "sliders", "note", "forced", "stance", "plans", "rests",
               "army", "escorts", "wages", "haste");
  friend bool operator==(const March&, const March&) = default;
};

/// Uses views, so that a bot can issue it without allocating.
struct Extend {
  Ref<Army> army = {};
  std::string_view banner = {};
  std::span<const Ref<Field>> route = {};

  static constexpr auto record = describe("extend", "army", "banner", "route");
};

inline March make_sample_march() {
  return {.banner = "The Grand Army of the \xC3\x89tang",
          .route = {{3}, {1}, {15}},
          .sliders = {-5, 0, 300},
          .note = {std::byte{0}, std::byte{255}},
          .forced = true,
          .stance = Stance::flee,
          .plans = {Stance::charge, Stance::flee},
          .rests = {true, false},
          .army = {2},
          .escorts = {Ref<Army>{1}, {}},
          .wages = {Fixed(3) / Fixed(2), Fixed(2), Fixed(7)},
          .haste = 0.25};
}

inline bool handle_march(const March& order, WriteAny<Army::Banner> banner, WriteText text,
                         WriteVar<Route> route, WriteVar<Wages> wages) {
  banner[order.army] = text.add(order.banner);
  route.assign(order.army, order.route);
  wages.assign(order.army, order.wages);
  return true;
}

inline std::optional<std::string> check_banner_invariant(Entities<Army> armies, ReadText text,
                                                         Read<Army::Banner> banner,
                                                         ReadVar<Route> route) {
  for (const auto army : armies) {
    if (text[banner[army]].contains("\xC3\x89") &&
        std::ranges::contains(route.items(army), swamp)) {
      return "an accent is bound for the swamp";
    }
  }
  return std::nullopt;
}

inline void define_game(Game& game) {
  game.table<Field::Visits>({.rows = field_count});
  game.table<Army::Banner>({.rows = 4});
  game.variables<Route, Wages>();
  game.command<handle_march>();
  game.command([](Extend order, WriteVar<Route> route) {
    for (const Ref<Field> field : order.route) route.append(order.army, field);
    return order.banner == "onward";
  });
  game.system("walk", Every::day,
              [](Entities<Army> armies, WriteVar<Route> route, WriteVar<Wages> wages,
                 WriteAny<Field::Visits> visits) {
                for (const auto army : armies) {
                  if (const auto next = route.front(army)) ++visits[*next];
                  route.pop_front(army);
                  wages.pop_front(army);
                }
              });
  game.bot("scout", [](Now now, Issue<Extend> extend) {
    const auto first = static_cast<std::uint32_t>(now.step % 8);
    const std::array route{Ref<Field>{first}, Ref<Field>{first + 1}};
    if (now.step % 2 == 0) extend(1, {{0}, "onward", route});
  });
  game.invariant<check_banner_invariant>("no_banner_is_lost");
}

inline std::shared_ptr<const Rules> create_rules() {
  Game game("marches");
  define_game(game);
  return std::move(game).finish();
}

}  // namespace mka::test::marches
