#include "libmka/small_games.hpp"

namespace rules_test {

using namespace mka;
using namespace mka::test;

namespace {

struct Town : Table<"towns"> {
  using Gold = Column<Town, "gold", std::int64_t>;
  using Food = Column<Town, "food", std::int64_t>;
  using NarrowGold = Column<Town, "gold", std::int32_t>;
  using Unlisted = Column<Town, "unlisted", std::int64_t>;
  using Region = Column<Town, "region", Ref<Town>, group_key>;
};
struct Ship : Table<"ships", dynamic> {
  using Cargo = Column<Ship, "cargo", std::int64_t>;
  using Escort = Column<Ship, "escort", Ref<Ship>>;
  using Fleet = Column<Ship, "fleet", Id<Ship>, group_key>;
  using Spaced = Column<Ship, "two words", std::int64_t>;
};
struct Fort : Table<"forts"> {
  using Guard = Column<Fort, "guard", Id<Ship>, OnDelete::cascade>;
};
using Fame = NumberVar<Town, "fame">;
using Road = FrozenRelation<"roads", Town, Town>;

struct Gift {
  std::int64_t amount = 0;
  static constexpr auto record = describe("gift", "amount");
};

template <class Add>
std::shared_ptr<const Rules> build_town_rules(const Add& add) {
  return build_rules([&](Game& game) {
    game.table<Town::Gold, Town::Food, Town::Region>({.rows = 4});
    add(game);
  });
}

template <class Add>
std::string catch_declaration_error(const Add& add) {
  return catch_error_message(ErrorKind::usage, [&] { build_town_rules(add); });
}

template <class... Parameters>
void add_system(Game& game, const std::string& name) {
  game.system(name, Every::day, [](Parameters...) {});
}

template <class... Parameters>
std::string catch_system_error() {
  return catch_declaration_error([](Game& game) {
    game.table<Ship::Cargo>();
    game.relations<Road>();
    add_system<Parameters...>(game, "trade");
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(declaring)

BOOST_AUTO_TEST_CASE(puts_each_system_after_the_last_that_it_conflicts_with) {
  const auto rules = build_town_rules([](Game& game) {
    game.message([](Gift, WriteAny<Town::Food>) {});
    add_system<Rows<Town>, Write<Town::Gold>>(game, "a");
    add_system<Rows<Town>, Read<Town::Gold>>(game, "b");
    add_system<Rows<Town>, Read<Town::Gold>, Send<Gift>>(game, "c");
    add_system<Rows<Town>, Read<Town::Region>>(game, "d");
    add_system<Rows<Town>, Read<Town::Food>>(game, "e");
    add_system<WriteAny<Town::Gold>>(game, "f");
  });
  std::string plan;
  for (const auto& stage : rules->plan.stages) {
    for (const std::size_t system : stage) plan += rules->routines[system].name;
    plan += ' ';
  }
  BOOST_TEST(plan == "ad bc ef ");
}

BOOST_AUTO_TEST_CASE(a_declaration_error_names_the_system) {
  const auto expect_system_error = [](const std::string& message, const std::string& cause) {
    BOOST_TEST(contains(message, "system 'trade'"));
    BOOST_TEST(contains(message, cause));
  };
  expect_system_error(catch_system_error<Read<Town::Unlisted>>(), "no column 'unlisted'");
  expect_system_error(catch_system_error<Rows<Fort>>(), "no table 'forts'");
  expect_system_error(catch_system_error<Read<Town::NarrowGold>>(),
                      "towns.gold is declared as i64, not i32");
  expect_system_error(catch_system_error<Rows<Town>, Read<Town::Gold>, Write<Town::Gold>>(),
                      "towns.gold is written");
  expect_system_error(catch_system_error<Rows<Town>, Write<Ship::Cargo>>(),
                      "ships.cargo is not in the table of its rows");
  expect_system_error(catch_system_error<Rows<Town>, Write<Town::Region>>(), "group key");
  expect_system_error(catch_system_error<Send<Gift>>(), "message 'gift' has no handler");
  expect_system_error(catch_system_error<Timers<Gift>>(), "timers@gift");
  expect_system_error(catch_system_error<ReadVar<Fame>>(), "towns@fame");
  expect_system_error(catch_system_error<WriteLinks<Road>>(), "'roads' is frozen");
  expect_system_error(catch_system_error<ReadArchive<Ship::Cargo>>(), "ships has no archive");
  expect_system_error(catch_declaration_error([](Game& game) {
                        add_system<>(game, "trade"), add_system<>(game, "trade");
                      }),
                      "declared twice");
}

BOOST_AUTO_TEST_CASE(a_declaration_error_names_the_table_or_column) {
  BOOST_TEST(
      contains(catch_declaration_error([](Game& game) { game.table<Town::Gold>({.rows = 1}); }),
               "table 'towns' is declared twice"));
  BOOST_TEST(
      contains(catch_declaration_error([](Game& game) { game.table<Ship::Cargo, Ship::Cargo>(); }),
               "'ships.cargo' is declared twice"));
  BOOST_TEST(contains(catch_declaration_error([](Game& game) { game.table<Ship::Spaced>(); }),
                      "'ships.two words' needs a name"));
  BOOST_TEST(contains(catch_declaration_error([](Game& game) { game.table<Ship::Escort>(); }),
                      "'ships.escort' points into the dynamic"));
  BOOST_TEST(contains(catch_declaration_error([](Game& game) { game.table<Ship::Fleet>(); }),
                      "'ships.fleet' is a group key"));
  BOOST_TEST(
      contains(catch_declaration_error([](Game& game) { game.table<Fort::Guard>({.rows = 1}); }),
               "'forts.guard' points into 'ships'"));
  BOOST_TEST(contains(catch_declaration_error([](Game& game) {
                        game.table<Ship::Cargo>(), game.table<Fort::Guard>({.rows = 1});
                      }),
                      "'forts.guard' would delete"));
}

BOOST_AUTO_TEST_CASE(rejects_a_fixed_table_that_starts_out_of_order) {
  const auto rules = build_town_rules([](Game& game) {
    game.start("place",
               [](Entities<Town> towns, WriteAny<Town::Region> region) { region[towns[1]] = {3}; });
  });
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { World(rules, 1); }),
                      "towns.region is out of order at row 2"));
}

BOOST_AUTO_TEST_CASE(a_setting_error_lists_the_allowed_values) {
  const Catalog catalog{{{"test", "", [](Game& game) {
                            game.setting("size", 5, 1, 9, "");
                            game.choice("pace", {"slow", "brisk", "fast"}, "");
                          }}}};
  const auto catch_create_error = [&](std::string_view game, const Settings& settings) {
    return catch_error_message(ErrorKind::usage, [&] { catalog.create(game, settings); });
  };
  BOOST_CHECK((catalog.create("test", {{"size", "07"}})->identity.settings ==
               Settings{{"pace", "slow"}, {"size", "7"}}));
  BOOST_TEST(catch_create_error("test", {{"size", "10"}}) ==
             "setting 'size' cannot be '10'. Use 1 to 9.");
  BOOST_TEST(contains(catch_create_error("test", {{"pace", "x"}}), "Use slow, brisk or fast"));
  BOOST_TEST(contains(catch_create_error("test", {{"sise", "1"}}), "Its settings are: size, pace"));
  BOOST_TEST(contains(catch_create_error("chess", {}), "The games are: test"));
  Identity stored;
  stored.game = "chess";
  BOOST_TEST(contains(catch_error_message(ErrorKind::incompatible, [&] { catalog.define(stored); }),
                      "needs the game 'chess'"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rules_test
