// Descriptions that could write a save that they cannot load.

#include <array>
#include <boost/test/unit_test.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attach/games.hpp"

namespace mka::test::load_check_test {
namespace {

struct Soldier {
  int hp = 0;
};
void describe(Describe<Soldier>& soldier) { soldier.field("hp", &Soldier::hp); }

struct Brain {
  virtual ~Brain() = default;
  int mood = 0;
};
void describe(Describe<Brain>& brain) { brain.field("mood", &Brain::mood); }

struct Banner {
  explicit Banner(int initial_height) : height(initial_height) {}
  int height;
};
void describe(Describe<Banner>& banner) { banner.field("height", &Banner::height); }

struct Tent {
  std::array<std::unique_ptr<Soldier>, 20> beds;
};
void describe(Describe<Tent>& tent) { tent.field("beds", &Tent::beds); }

using PooledSoldier = std::unique_ptr<Soldier, std::function<void(Soldier*)>>;

struct Camp {
  const int size = 3;
  const char* title = "camp";
  const std::vector<int> costs{1, 2};
  std::u8string_view motto = u8"on";
  PooledSoldier hero;
  std::vector<PooledSoldier> pooled;
  std::unique_ptr<Brain> brain = std::make_unique<Brain>();
  std::vector<std::unique_ptr<Brain>> brains;
  std::optional<Banner> banner;
  std::vector<Soldier*> borrowed;
  std::vector<Soldier> soldiers;
  std::shared_ptr<Soldier> target;
  std::vector<Tent> tents;
  int gold = 0;
};

using Declare = std::function<void(Describe<Camp>)>;

std::shared_ptr<const Definition> define_camp(const Declare& declare, bool is_restorable) {
  return define_attached_game<Camp>([&](Attach<Camp>& game) {
    declare(game.state());
    if (is_restorable) game.restorable();
  });
}

/// Checks that `declare` is accepted for a driven game, and rejected for a restorable one.
void expect_unloadable(const Declare& declare, const std::string& cause, const std::string& hint) {
  BOOST_CHECK_NO_THROW(define_camp(declare, false));
  const std::string message =
      catch_error_message(ErrorKind::usage, [&] { define_camp(declare, true); });
  BOOST_TEST(contains(message, cause));
  BOOST_TEST(contains(message, hint));
}

template <class Access>
Declare declare_field(const Access& access) {
  return [access](Describe<Camp> state) { state.field("it", access); };
}

template <class Access>
Declare declare_table(const Access& access) {
  return [access](Describe<Camp> state) { state.table("it", access); };
}

}  // namespace

BOOST_AUTO_TEST_SUITE(load_check)

BOOST_AUTO_TEST_CASE(a_value_that_cannot_be_written_is_rejected) {
  const std::string derived = R"(derived("it"))";
  expect_unloadable(declare_field([](Camp& camp) { return camp.gold; }), "no setter", derived);
  expect_unloadable(declare_field(&Camp::size), "is const", derived);
  expect_unloadable(declare_field(&Camp::title), "borrows", derived);
  expect_unloadable(declare_field(&Camp::costs), "is const", R"(derived("it"))");
  expect_unloadable(declare_field(&Camp::motto), "const items", R"(derived("it"))");
}

BOOST_AUTO_TEST_CASE(an_object_that_only_the_game_can_create_is_rejected) {
  const std::string derived = R"(derived("it.has"))";
  expect_unloadable(declare_field(&Camp::hero), "deleter", derived);
  expect_unloadable(declare_field(&Camp::brain), "polymorphic", derived);
  expect_unloadable(declare_field(&Camp::banner), "default constructor", derived);
  const std::string fixed_size = R"(fixed_size("it"))";
  expect_unloadable(declare_table(&Camp::pooled), "deleter", fixed_size);
  expect_unloadable(declare_table(&Camp::brains), "polymorphic", fixed_size);
  expect_unloadable(declare_table(&Camp::borrowed), "does not own", fixed_size);
  expect_unloadable(declare_table(items<Soldier>([](Camp& /*camp*/, AddItem /*add*/) {})),
                    "no function that rebuilds", fixed_size);
}

BOOST_AUTO_TEST_CASE(a_shared_pointer_into_a_table_of_values_is_rejected) {
  expect_unloadable(
      [](Describe<Camp> state) {
        state.pointer("target", &Camp::target, "soldiers").table("soldiers", &Camp::soldiers);
      },
      "world.target", "container of std::shared_ptr");
}

BOOST_AUTO_TEST_CASE(declared_values_and_sizes_load) {
  const auto definition = define_attached_game<Camp>([](Attach<Camp>& game) {
    game.state()
        .field("size", &Camp::size)
        .field("costs", &Camp::costs)
        .field("motto", &Camp::motto);
    game.state().field("brain", &Camp::brain).table("brains", &Camp::brains);
    game.start([](std::uint64_t /*seed*/) {
      auto camp = std::make_unique<Camp>();
      camp->brains.push_back(std::make_unique<Brain>());
      return camp;
    });
    game.step([](Camp& camp) { camp.brain->mood = camp.brains[0]->mood = 4; });
    for (const char* column : {"size", "costs", "motto", "brain.has"}) game.state().derived(column);
    game.state().fixed_size("brains");
    game.restorable();
  });
  const auto game = definition->create(1, {});
  game->step();
  const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
  BOOST_TEST(state_of<Camp>(*loaded).brain->mood == 4);
  BOOST_TEST(state_of<Camp>(*loaded).brains.at(0)->mood == 4);
}

BOOST_AUTO_TEST_CASE(a_declaration_with_an_unknown_name_is_rejected) {
  const auto get_error = [](const std::function<void(Attach<Camp>&)>& declare) {
    return catch_error_message(ErrorKind::usage, [&] {
      define_attached_game<Camp>([&](Attach<Camp>& game) {
        game.state().field("gold", &Camp::gold);
        declare(game);
      });
    });
  };
  BOOST_TEST(
      contains(get_error([](auto& game) { game.state().derived("go"); }), "names no member"));
  BOOST_TEST(contains(get_error([](auto& game) { game.state().fixed_size("tents"); }),
                      "names no container"));
}

BOOST_AUTO_TEST_CASE(a_custom_deleter_gets_no_pointer_from_a_load) {
  int deleted_count = 0;
  Soldier slot;
  const auto definition = define_attached_game<Camp>([&](Attach<Camp>& game) {
    game.state().field("hero", &Camp::hero);
    game.start([&](std::uint64_t /*seed*/) {
      auto camp = std::make_unique<Camp>();
      camp->hero.get_deleter() = [&](Soldier* /*soldier*/) { ++deleted_count; };
      return camp;
    });
    game.step([&](Camp& camp) { camp.hero.reset(&slot); });
    game.state().derived("hero.has");
    game.restorable();
  });
  const auto game = definition->create(1, {});
  game->step();
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::incompatible,
                                   [&] { load_game(*definition, write_memory_save(*game)); }),
               "deleter"));
  BOOST_TEST(deleted_count == 0);
}

BOOST_AUTO_TEST_CASE(a_load_creates_the_objects_of_an_array_of_owners) {
  const auto definition = define_camp(declare_table(&Camp::tents), true);
  const auto game = definition->create(1, {});
  for (auto& bed : state_of<Camp>(*game).tents.emplace_back().beds)
    bed = std::make_unique<Soldier>(Soldier{6});
  game->step();
  const auto loaded = load_game(*definition, write_memory_save(*game)).simulation;
  BOOST_TEST(state_of<Camp>(*loaded).tents.at(0).beds[19]->hp == 6);
}

BOOST_AUTO_TEST_CASE(a_command_with_a_member_that_cannot_be_written_is_rejected) {
  const auto get_error = [](const Declare& declare) {
    layout::Item fields;
    declare(Describe<Camp>(fields));
    return catch_error_message(ErrorKind::usage, [&] { make_command_record("order", fields); });
  };
  BOOST_TEST(contains(get_error(declare_field(&Camp::hero)), "cannot be set"));
  BOOST_TEST(contains(get_error(declare_field(&Camp::target)), "not a list of numbers"));
  BOOST_TEST(contains(get_error(declare_field(&Camp::costs)), "not a list of numbers"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::load_check_test
