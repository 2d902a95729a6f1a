#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mka/state/snapshot.hpp>
#include <string>
#include <utility>
#include <vector>

#include "attach/games.hpp"

namespace mka::test::typed_migration_test {
namespace {

using Migrate = std::function<void(AttachedMigrator&)>;

enum class OldWeapon : std::uint8_t { sword, sling, bow };
enum class NewWeapon : std::uint8_t { axe, bow, sword };
enum class OldTraits : std::uint8_t { brave = 1, fast = 2, wise = 4 };
enum class NewTraits : std::uint8_t { lucky = 1, wise = 2, brave = 4, fast = 8 };

struct Order {
  int code = 0;
  std::vector<int> path;
};
void describe(Describe<Order>& order) {
  order.field("code", &Order::code).field("path", &Order::path);
}

struct Unit {
  std::int16_t id = 0;
  std::string name;
  Unit* target = nullptr;
  std::vector<Order> orders;
};

struct Army {
  std::vector<Unit> units;
  Unit* leader = nullptr;
  std::map<Unit*, int> kills;
};

std::shared_ptr<const Definition> define_army(bool has_keys, const Migrate& migrate = {}) {
  return define_attached_game<Army>([&](Attach<Army>& game) {
    auto units = has_keys ? game.state().table("units", &Army::units, key("id", &Unit::id))
                          : game.state().table("units", &Army::units).field("id", &Unit::id);
    units.field("name", &Unit::name).field("orders", &Unit::orders);
    units.pointer("target", &Unit::target, "units");
    game.state().pointer("leader", &Army::leader, "units").pointer("kills", &Army::kills, "units");
    game.restorable();
    if (migrate) game.migration("test", migrate);
  });
}

/// Saves a new game of `definition` after `initialize` has changed its state.
template <class State, class Initialize>
Save save_state(const std::shared_ptr<const Definition>& definition, const Initialize& initialize) {
  const auto game = definition->create(1, {});
  initialize(state_of<State>(*game));
  game->step();
  return write_memory_save(*game);
}

std::string format_army(const Army& army) {
  std::string text;
  for (const Unit& unit : army.units) {
    text += unit.name + std::to_string(unit.id);
    if (&unit == army.leader) text += "*";
    if (unit.target != nullptr) text += ">" + unit.target->name;
    for (const auto& [killer, count] : army.kills)
      text += killer == &unit ? "#" + std::to_string(count) : "";
    for (const Order& order : unit.orders) {
      text += "(" + std::to_string(order.code);
      for (const int step : order.path) text += "," + std::to_string(step);
      text += ")";
    }
    text += " ";
  }
  return text;
}

std::string migrate_army(bool has_keys, const Migrate& migrate) {
  const Save save = save_state<Army>(define_army(has_keys), [](Army& army) {
    army.units = {{-7, "a", nullptr, {{1, {10, 11}}}},
                  {5, "b", nullptr, {{2, {20}}, {3, {30}}}},
                  {9, "c", nullptr, {}}};
    army.units[0].target = &army.units[2];
    army.units[2].target = &army.units[1];
    army.leader = &army.units[2];
    army.kills = {{&army.units[1], 4}, {&army.units[2], 6}};
  });
  return format_army(state_of<Army>(*load_game(*define_army(has_keys, migrate), save).simulation));
}

void expect_migrated_army(const Migrate& migrate, const std::string& expected) {
  BOOST_TEST(migrate_army(true, migrate) == expected);
  BOOST_TEST(migrate_army(false, migrate) == expected);
}

SavedRow get_unit(const AttachedMigrator& save, std::size_t index) {
  return save.get_table("units").get_rows().at(index);
}

std::string get_migration_error(const Migrate& migrate) {
  return catch_error_message(ErrorKind::game, [&] { migrate_army(true, migrate); });
}

template <class Value>
struct Box {
  Value value{};
};

/// Saves `value` as the world's only member, and loads it as a `To`.
template <class To, class From>
To migrate_value(const From& value, const Migrate& migrate) {
  const auto old_game = define_attached_game<Box<From>>(
      [](Attach<Box<From>>& game) { game.state().value("value", &Box<From>::value); });
  const auto new_game = define_attached_game<Box<To>>([&](Attach<Box<To>>& game) {
    game.state().value("value", &Box<To>::value);
    game.restorable();
    game.migration("test", migrate);
  });
  const Save save = save_state<Box<From>>(old_game, [&](Box<From>& box) { box.value = value; });
  return state_of<Box<To>>(*load_game(*new_game, save).simulation).value;
}

/// Release 2 adds `price` and a product. Release 3 stores prices in cents.
template <int release>
struct Product {
  std::string name;
  int price = release < 3 ? 5 : 500;
};

template <int release>
struct Shop {
  std::vector<Product<release>> products = {{"wool"}, {"salt"}};
  std::vector<int> discounts = {release < 3 ? 1 : 100};
};

template <int release>
std::shared_ptr<const Definition> define_shop(const Migrate& last_migration = {}) {
  return define_attached_game<Shop<release>>([&](Attach<Shop<release>>& game) {
    auto products = game.state().table("products", &Shop<release>::products);
    products.field("name", &Product<release>::name);
    game.restorable();
    if (release < 2) return;
    products.field("price", &Product<release>::price);
    game.state().value("discounts", &Shop<release>::discounts);
    game.migration("tea", [](AttachedMigrator& save) {
      save.get_table("products").add_row(0).set("name", "tea");
      save.get_table("products").get_rows().back().set("price", 7);
    });
    if (release < 3) return;
    game.migration("cents", [](AttachedMigrator& save) {
      save.convert_column<int>("products", "price", [](int price) { return price * 100; });
      save.convert_column<int>("discounts", "value", [](int price) { return price * 100; });
    });
    if (last_migration) game.migration("test", last_migration);
  });
}

Save save_first_shop() { return write_memory_save(*define_shop<1>()->create(1, {})); }

}  // namespace

BOOST_AUTO_TEST_SUITE(typed_migrations)

BOOST_AUTO_TEST_CASE(an_empty_migration_changes_nothing) {
  expect_migrated_army([](AttachedMigrator& /*save*/) {},
                       "a-7>c(1,10,11) b5#4(2,20)(3,30) c9*>b#6 ");
}

BOOST_AUTO_TEST_CASE(removing_a_row_removes_its_lists_and_clears_pointers_to_it) {
  expect_migrated_army([](AttachedMigrator& save) { get_unit(save, 1).remove(); },
                       "a-7>c(1,10,11) c9*#6 ");
}

BOOST_AUTO_TEST_CASE(pointers_and_lists_follow_rows_after_an_insertion) {
  const auto insert_unit = [](AttachedMigrator& save) {
    const SavedRow unit = save.get_table("units").add_row(0);
    unit.set("id", 1);
    unit.set("name", "new");
    unit.set("target", save.get_world().get<SavedPointer>("leader"));
    unit.get_list("orders").add_row().set("code", 8);
    save.get_world().set("leader", unit);
  };
  expect_migrated_army(insert_unit, "new1*>c(8) a-7>c(1,10,11) b5#4(2,20)(3,30) c9>b#6 ");
}

BOOST_AUTO_TEST_CASE(a_copy_has_its_own_nested_lists) {
  const auto copy_unit = [](AttachedMigrator& save) {
    const SavedRow copy = get_unit(save, 0).copy();
    copy.set("id", 2);
    copy.get_list("orders").get_rows()[0].get_list("path").get_rows()[0].set("value", 99);
  };
  expect_migrated_army(copy_unit, "a-7>c(1,10,11) b5#4(2,20)(3,30) c9*>b#6 a2>c(1,99,11) ");
}

BOOST_AUTO_TEST_CASE(list_items_move_between_owners) {
  const auto move_order = [](AttachedMigrator& save) {
    get_unit(save, 0).get_list("orders").move_row(
        get_unit(save, 1).get_list("orders").get_rows()[1], 0);
    save.get_table("units").move_row(get_unit(save, 0));
  };
  expect_migrated_army(move_order, "b5#4(2,20) c9*>b#6 a-7>c(3,30)(1,10,11) ");
}

BOOST_AUTO_TEST_CASE(pointers_and_lists_follow_converted_keys) {
  const auto renumber_units = [](AttachedMigrator& save) {
    save.convert_column<int>("units", "id", [](int id) { return id + 4; });
  };
  expect_migrated_army(renumber_units, "a-3>c(1,10,11) b9#4(2,20)(3,30) c13*>b#6 ");
}

BOOST_AUTO_TEST_CASE(rows_are_found_by_their_latest_key) {
  const auto rename_units = [](AttachedMigrator& save) {
    const SavedTable units = save.get_table("units");
    units.find_row(-7).value().set("id", 70);
    units.find_row(70).value().set("name", "x");
    units.find_row(5).value().remove();
    BOOST_TEST(!units.find_row(-7));
    BOOST_TEST(!units.find_row(5));
  };
  BOOST_TEST(migrate_army(true, rename_units) == "x70>c(1,10,11) c9*#6 ");
}

BOOST_AUTO_TEST_CASE(a_column_changes_its_type) {
  const auto to_text = [](AttachedMigrator& save) {
    save.convert_column<int>("world", "value", [](int value) { return std::to_string(value); });
  };
  BOOST_TEST(migrate_value<std::string>(-12, to_text) == "-12");
  const auto halve_items = [](AttachedMigrator& save) {
    save.convert_column<float>("value", "value", [](float value) { return value / 2; });
  };
  BOOST_TEST(migrate_value<std::vector<float>>(std::vector{1, -3}, halve_items) ==
             (std::vector{0.5F, -1.5F}));
}

BOOST_AUTO_TEST_CASE(an_integer_column_widens_for_a_larger_value) {
  const auto scale = [](AttachedMigrator& save) {
    save.get_world().set("value", save.get_world().get<int>("value") * 1'000);
  };
  BOOST_TEST(migrate_value<int>(std::int8_t{-100}, scale) == -100'000);
}

BOOST_AUTO_TEST_CASE(enums_are_read_and_written_by_name) {
  const auto replace_slings = [](AttachedMigrator& save) {
    const auto rows = save.get_table("value").get_rows();
    BOOST_TEST((rows[0].get<NewWeapon>("value") == NewWeapon::bow));
    BOOST_TEST(rows[0].get<int>("value") == static_cast<int>(NewWeapon::bow));
    BOOST_TEST(rows[1].get<std::string>("value") == "sling");
    rows[1].set("value", NewWeapon::axe);
    rows[2].set("value", "bow");
  };
  const std::vector old_weapons{OldWeapon::bow, OldWeapon::sling, OldWeapon::sling,
                                OldWeapon::sword};
  BOOST_TEST((migrate_value<std::vector<NewWeapon>>(old_weapons, replace_slings) ==
              std::vector{NewWeapon::bow, NewWeapon::axe, NewWeapon::bow, NewWeapon::sword}));
}

BOOST_AUTO_TEST_CASE(flags_are_read_and_written_by_name) {
  const auto add_flag = [](AttachedMigrator& save) {
    const SavedRow world = save.get_world();
    BOOST_TEST(world.get<std::string>("value") == "brave|wise");
    world.set("value", static_cast<NewTraits>(world.get<int>("value") | 1));
  };
  BOOST_TEST(static_cast<int>(migrate_value<NewTraits>(static_cast<OldTraits>(5), add_flag)) == 7);
}

BOOST_AUTO_TEST_CASE(a_removed_enum_value_cannot_be_read_as_the_enum) {
  const auto read = [](AttachedMigrator& save) { save.get_world().get<NewWeapon>("value"); };
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::game,
                                   [&] { migrate_value<NewWeapon>(OldWeapon::sling, read); }),
               "world.value is sling, which its enum no longer has"));
}

BOOST_AUTO_TEST_CASE(skipping_a_release_equals_migrating_through_it) {
  const Save second =
      write_memory_save(*load_game(*define_shop<2>(), save_first_shop()).simulation);
  const auto stepwise = load_game(*define_shop<3>(), second).simulation;
  const auto direct = load_game(*define_shop<3>(), save_first_shop()).simulation;
  BOOST_TEST(read_column_cells(*direct, "products", "price") ==
             (std::vector<std::uint64_t>{500, 500, 700}));
  BOOST_TEST(read_column_cells(*direct, "discounts", "value") == std::vector<std::uint64_t>{100});
  BOOST_TEST(direct->fingerprint() == stepwise->fingerprint());
}

BOOST_AUTO_TEST_CASE(an_unset_cell_can_be_tested_but_not_read) {
  const auto read_prices = [](AttachedMigrator& save) {
    const auto rows = save.get_table("products").get_rows();
    BOOST_TEST(rows[2].has_value("price"));
    BOOST_TEST(!rows[1].has_value("price"));
    rows[1].get<int>("price");
  };
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::game,
                          [&] { load_game(*define_shop<3>(read_prices), save_first_shop()); }),
      "products.price is unset in row 1, as the save has no value for it. Check with has_value"));
}

BOOST_AUTO_TEST_CASE(a_table_that_is_newer_than_the_save_must_be_added_before_its_rows) {
  const auto add_discount = [](AttachedMigrator& save) {
    save.get_table("discounts").add_row().set("value", 30);
  };
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::game,
                          [&] { load_game(*define_shop<3>(add_discount), save_first_shop()); }),
      "the table discounts is newer than the save"));
  const auto add_table = [&](AttachedMigrator& save) {
    save.add_table("discounts");
    add_discount(save);
  };
  const auto loaded = load_game(*define_shop<3>(add_table), save_first_shop()).simulation;
  BOOST_TEST(state_of<Shop<3>>(*loaded).discounts == std::vector{30});
}

BOOST_AUTO_TEST_CASE(misuse_is_reported_with_its_cause) {
  const std::vector<std::pair<Migrate, std::string>> cases = {
      {[](auto& save) { save.get_table("unit").get_rows(); }, "describes no table 'unit'"},
      {[](auto& save) { get_unit(save, 0).has_value("nmae"); }, "has the column units.nmae"},
      {[](auto& save) { get_unit(save, 0).copy(); }, "the key units.id is unset"},
      {[](auto& save) { get_unit(save, 0).set("id", 5); }, "two rows have the key 5"},
      {[](auto& save) { get_unit(save, 0).set("id", 0.5); }, "from f64 to i16"},
      {[](auto& save) { get_unit(save, 0).template get<unsigned>("id"); }, "out of the range"},
      {[](auto& save) { save.get_table("units").add_row(4); }, "index 4 is past the end"},
      {[](auto& save) { save.get_table("units@orders").add_row(); }, "no owner was given"},
      {[](auto& save) { get_unit(save, 0).set("target", save.get_world()); }, "cannot point into"},
      {[](auto& save) {
         const SavedRow unit = get_unit(save, 0);
         unit.remove();
         unit.set("name", "x");
       },
       "row 0 of units was removed"}};
  for (const auto& [migrate, expected_cause] : cases)
    BOOST_TEST(contains(get_migration_error(migrate), expected_cause));
}

BOOST_AUTO_TEST_CASE(a_function_of_the_snapshot_still_gets_raw_cells) {
  const auto describe_box = [](Attach<Box<int>>& game) {
    game.state().value("value", &Box<int>::value);
    game.restorable();
  };
  const auto new_game = define_attached_game<Box<int>>([&](Attach<Box<int>>& game) {
    describe_box(game);
    game.migration("raw", [](auto& state) { state.set({0, 0}, 0, 42); });
  });
  const Save save = write_memory_save(*define_attached_game<Box<int>>(describe_box)->create(1, {}));
  BOOST_TEST(state_of<Box<int>>(*load_game(*new_game, save).simulation).value == 42);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::typed_migration_test
