// What the next release may change in a description, and what an old save then loads as.

#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <functional>
#include <map>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "attach/releases.hpp"

namespace mka::test::release_test {
namespace {

namespace before {
enum class Ore : std::uint8_t { wood, stone, iron, count };
enum class ItemId { none = -1, potion = 1'000, key };
enum class Flag : std::uint32_t { wet = 1, lit = 256, cursed = 1U << 31 };
enum class OreFromOne : std::uint8_t { wood = 1, stone };
}  // namespace before
namespace after {
enum class Ore : std::uint8_t { clay, wood, iron, stone, count };
enum class ItemId { none = -1, potion = 1'000, bomb, key };
enum class Flag : std::uint32_t { cursed = 1, wet = 2, hot = 256, lit = 1U << 31 };
enum class FewerOres : std::uint8_t { stone, iron, count };
}  // namespace after

enum class Reward { none, gold, relic = 123'457 };
enum class OldestWeapon : std::uint8_t { sword, sling };
enum class OldWeapon : std::uint8_t { sword, bow };
enum class Weapon : std::uint8_t { sword, bow, longbow };

struct Idle {};
struct Stunned {};
struct Attack {
  std::int32_t target = 0;
};
struct Heal {
  std::int32_t target = 0;
  std::vector<std::int32_t> path;
};
void describe(Describe<Attack>& attack) { attack.field("target", &Attack::target); }
void describe(Describe<Heal>& heal) {
  heal.field("target", &Heal::target).field("path", &Heal::path);
}

struct NamedKind {
  const char* name;
};
struct UnnamedKindEntry {
  std::int32_t strength;
};
constexpr std::array<NamedKind, 2> old_named{{{"archer"}, {"black knight"}}};
constexpr std::array<NamedKind, 3> new_named{{{"archer"}, {"healer"}, {"black knight"}}};
constexpr std::array<UnnamedKindEntry, 2> old_unnamed{{{5}, {9}}};
constexpr std::array<UnnamedKindEntry, 2> swapped_unnamed{{{9}, {5}}};
constexpr std::array<UnnamedKindEntry, 2> tuned_unnamed{{{5}, {10}}};
constexpr std::array<UnnamedKindEntry, 3> appended_unnamed{{{5}, {9}, {7}}};

int think_idle() { return 1; }
int think_flee() { return 2; }
int think_hunt() { return 3; }
using Think = int (*)();

template <class Entry, std::size_t size>
DeclareRelease<const Entry*> declare_constants(const std::array<Entry, size>& constants,
                                               const char* release = "1.0",
                                               bool is_appended = false) {
  return [&constants, release, is_appended](auto& game) {
    game.state().constant("value", &Holder<const Entry*>::value, constants);
    game.build(release);
    if (is_appended) game.declare_appended("world", "value");
  };
}

DeclareRelease<Think> declare_choices(const std::vector<Think>& choices, bool is_appended = false) {
  return [=](auto& game) {
    game.state().one_of("value", &Holder<Think>::value, choices);
    if (is_appended) game.declare_appended("world", "value");
  };
}

struct Tile {
  std::int32_t height = 7;
  std::vector<std::int32_t> items = {};
};
void describe(Describe<Tile>& tile) {
  tile.field("height", &Tile::height).field("items", &Tile::items);
}

struct Unit {
  std::int32_t hp = 1;
  std::int32_t integrity = 100;
  std::vector<std::int32_t> skills = {4, 5};
};

struct Mines {
  std::vector<Tile> tiles;
  Tile* busiest = nullptr;
};

template <class Ore>
std::shared_ptr<const Definition> define_mines() {
  return define_attached_game<Mines>([](auto& game) {
    game.state().table("tiles", &Mines::tiles);
    game.state().template name_indices<Ore>("tiles").pointer("busiest", &Mines::busiest, "tiles");
    game.restorable();
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(releases)

BOOST_AUTO_TEST_CASE(enums_of_any_range_load_by_name) {
  BOOST_TEST((load_value<after::ItemId>(save_value(before::ItemId::key)) == after::ItemId::key));
  BOOST_TEST((load_value<after::ItemId>(save_value(before::ItemId::none)) == after::ItemId::none));
}

BOOST_AUTO_TEST_CASE(an_enum_behind_a_getter_loads_by_name) {
  const auto declare = []<class Ore>(Attach<Holder<Ore>>& game) {
    game.state().field(
        "value", [](Holder<Ore>& holder) { return holder.value; },
        [](Holder<Ore>& holder, Ore ore) { holder.value = ore; });
  };
  const Save save = save_value<before::Ore>(before::Ore::stone, declare);
  BOOST_TEST((load_value<after::Ore>(save, declare) == after::Ore::stone));
}

BOOST_AUTO_TEST_CASE(each_flag_of_a_combination_loads_by_name) {
  const std::uint32_t wet_and_cursed = 1 | 1U << 31;
  const Save save = save_value(static_cast<before::Flag>(wet_and_cursed));
  BOOST_TEST(static_cast<std::uint32_t>(load_value<after::Flag>(save)) == 3U);

  const Save integer_save = save_value<std::uint32_t>(257, [](auto& game) {
    describe_value(game);
    game.state().template name_values<before::Flag>("value");
  });
  const auto loaded = load_value<std::uint32_t>(integer_save, [](auto& game) {
    describe_value(game);
    game.state().template name_values<after::Flag>("value");
  });
  BOOST_TEST(loaded == (2 | 1U << 31));
}

BOOST_AUTO_TEST_CASE(an_empty_optional_stays_empty_when_enum_value_zero_is_renumbered_or_removed) {
  const Save save = save_value(std::optional<before::Ore>());
  BOOST_TEST(!load_value<std::optional<after::Ore>>(save).has_value());
  BOOST_TEST(!load_value<std::optional<after::FewerOres>>(save).has_value());
  BOOST_TEST(contains(
      get_load_error<std::optional<after::FewerOres>>(save_value(std::optional(before::Ore::wood))),
      "is wood"));
}

BOOST_AUTO_TEST_CASE(a_variant_loads_its_alternative_by_name) {
  using Before = std::variant<Idle, Attack, Heal>;
  using After = std::variant<Heal, Stunned, Idle, Attack>;
  BOOST_TEST(std::holds_alternative<Idle>(load_value<After>(save_value(Before()))));
  BOOST_TEST(std::get<Attack>(load_value<After>(save_value<Before>(Attack{5}))).target == 5);
  const Save healing = save_value<Before>(Heal{6, {1, 2}});
  const Heal heal = std::get<Heal>(load_value<After>(healing));
  BOOST_TEST(heal.target == 6);
  BOOST_TEST(heal.path == std::vector({1, 2}));

  using Fewer = std::variant<Attack, Idle>;
  BOOST_TEST(contains(get_load_error<Fewer>(healing), "is Heal"));
  BOOST_TEST(std::get<Attack>(load_value<Fewer>(save_value<Before>(Attack{5}))).target == 5);
}

BOOST_AUTO_TEST_CASE(alternatives_have_the_same_names_on_every_platform) {
  using Mixed = std::variant<std::monostate, std::int64_t, std::string, std::vector<float>, Heal,
                             std::int64_t>;
  const Save save = save_value(Mixed());
  const EnumNames expected{{0, "monostate"},  {1, "i64"},  {2, "string"},
                           {3, "vector_f32"}, {4, "Heal"}, {5, "i64_2"}};
  BOOST_TEST((save.schema()[save.schema().column_named("world", "value.kind")].names == expected));
}

BOOST_AUTO_TEST_CASE(a_constant_loads_by_its_name_member) {
  const Save save = save_value(&old_named[1], declare_constants(old_named));
  BOOST_TEST(load_value(save, declare_constants(new_named)) == &new_named[2]);
  const Save null_save = save_value<const NamedKind*>(nullptr, declare_constants(old_named));
  BOOST_TEST(load_value(null_save, declare_constants(new_named)) == nullptr);
}

BOOST_AUTO_TEST_CASE(unnamed_constants_load_only_where_their_meaning_is_known) {
  const Save save = save_value(&old_unnamed[1], declare_constants(old_unnamed));
  BOOST_TEST(load_value(save, declare_constants(old_unnamed, "2.0")) == &old_unnamed[1]);
  BOOST_TEST(load_value(save, declare_constants(appended_unnamed, "2.0")) == &appended_unnamed[1]);
  BOOST_TEST(contains(get_load_error(save, declare_constants(swapped_unnamed)), "have moved"));
  BOOST_TEST(contains(get_load_error(save, declare_constants(swapped_unnamed, "2.0", true)),
                      "have moved"));
  BOOST_TEST(contains(get_load_error(save, declare_constants(tuned_unnamed, "2.0")),
                      R"(declare_appended("world", "value"))"));
  BOOST_TEST(load_value(save, declare_constants(tuned_unnamed, "2.0", true)) == &tuned_unnamed[1]);
}

BOOST_AUTO_TEST_CASE(former_names_translate_unnamed_constants) {
  const Save save = save_value(&old_unnamed[1], declare_constants(old_unnamed));
  const auto* loaded = load_value<const UnnamedKindEntry*>(save, [](auto& game) {
    declare_constants(swapped_unnamed)(game);
    game.state().name_values("value", {"knight", "archer"});
    game.declare_former_names("world", "value", {"archer", "knight"});
  });
  BOOST_TEST(loaded == swapped_unnamed.data());
}

BOOST_AUTO_TEST_CASE(a_change_to_unnamed_functions_is_rejected) {
  const Save save = save_value<Think>(think_flee, declare_choices({think_idle, think_flee}));
  BOOST_TEST(load_value(save, declare_choices({think_idle, think_flee}))() == 2);
  BOOST_TEST(contains(get_load_error(save, declare_choices({think_flee, think_idle})),
                      "in another order"));
  const std::vector<Think> three{think_idle, think_flee, think_hunt};
  BOOST_TEST(contains(get_load_error(save, declare_choices(three)), "there were 2 and are 3"));
  BOOST_TEST(load_value(save, declare_choices(three, true))() == 2);
}

BOOST_AUTO_TEST_CASE(unnamed_functions_of_another_release_need_a_declaration) {
  // The second function is another one now, and the addresses are in the same order.
  std::vector<Think> choices{think_idle, think_flee, think_hunt};
  std::ranges::sort(choices, std::less());
  const Save save = save_value<Think>(choices[1], declare_choices({choices[0], choices[1]}));
  const auto declare = [&](Attach<Holder<Think>>& game) {
    declare_choices({choices[0], choices[2]})(game);
    game.build("2.0");
  };
  BOOST_TEST(contains(get_load_error<Think>(save, declare), "declare_former_names"));
}

BOOST_AUTO_TEST_CASE(a_value_whose_name_was_not_found_needs_a_declaration_in_another_release) {
  const auto declare = [](bool is_appended) -> DeclareRelease<Reward> {
    return [is_appended](auto& game) {
      describe_value(game);
      game.build("2.0");
      if (is_appended) game.declare_appended("world", "value");
    };
  };
  const Save save = save_value(Reward::relic);
  BOOST_TEST((load_value<Reward>(save) == Reward::relic));
  BOOST_TEST(
      contains(get_load_error(save, declare(false)), R"(declare_appended("world", "value"))"));
  BOOST_TEST((load_value(save, declare(true)) == Reward::relic));
  BOOST_TEST((load_value(save_value(Reward{7}), declare(false)) == Reward{7}));
}

BOOST_AUTO_TEST_CASE(functions_that_the_compiler_names_load_by_name) {
  const Save save = save_value<Think>(think_flee, [](auto& game) {
    game.state().template one_of<think_idle, think_flee>("value", &Holder<Think>::value);
  });
  const Think loaded = load_value<Think>(save, [](auto& game) {
    game.state().template one_of<think_flee, think_hunt, think_idle>("value",
                                                                     &Holder<Think>::value);
  });
  BOOST_TEST(loaded() == 2);
}

BOOST_AUTO_TEST_CASE(an_array_loads_by_the_names_of_its_indices) {
  using Before = std::array<std::int32_t, 3>;
  using After = std::array<std::int32_t, 4>;
  const Save save = save_value<Before>({10, 20, 30}, describe_indexed<Before, before::Ore>);
  BOOST_TEST((load_value<After>(save, describe_indexed<After, after::Ore>, {9, 9, 9, 9}) ==
              After{9, 10, 30, 20}));

  using Fewer = std::array<std::int32_t, 2>;
  const auto declare_fewer = describe_indexed<Fewer, after::FewerOres>;
  BOOST_TEST(contains(get_load_error<Fewer>(save, declare_fewer), "world.value[wood]"));
  BOOST_TEST(contains(get_load_error<Fewer>(save, declare_fewer), "rename_value"));
  const auto rename_element = [](auto& game) {
    describe_value(game);
    game.state().name_indices("value", {"stone", "iron", "timber"});
    game.rename_column("world", "value[wood]", "value[timber]");
  };
  BOOST_TEST((load_value<Before>(save, rename_element) == Before{20, 30, 10}));
  const Save no_wood = save_value<Before>({0, 20, 30}, describe_indexed<Before, before::Ore>);
  BOOST_TEST((load_value<Fewer>(no_wood, declare_fewer) == Fewer{20, 30}));
}

BOOST_AUTO_TEST_CASE(a_nonzero_element_at_an_unnamed_index_is_rejected) {
  using Stock = std::array<std::int32_t, 3>;
  const auto declare = describe_indexed<Stock, before::Ore>;
  const Save save = save_value<Stock>({0, 50, 60}, describe_indexed<Stock, before::OreFromOne>);
  BOOST_TEST((load_value<Stock>(save, declare) == Stock{50, 60, 0}));
  const Save occupied = save_value<Stock>({1, 50, 60}, describe_indexed<Stock, before::OreFromOne>);
  BOOST_TEST(contains(get_load_error<Stock>(occupied, declare), "value[unnamed_0]"));
}

BOOST_AUTO_TEST_CASE(a_renamed_value_is_not_confused_with_a_new_one_that_has_its_name) {
  const auto declare = [](const std::vector<std::string>& names) -> DeclareRelease<std::int32_t> {
    return [names](auto& game) {
      game.state().field("value", &Holder<std::int32_t>::value).name_values("value", names);
      if (names.size() > 2) game.rename_value("bow", "longbow");
    };
  };
  const auto latest = declare({"axe", "sword", "bow", "longbow"});
  BOOST_TEST(load_value(save_value<std::int32_t>(1, declare({"sword", "bow"})), latest) == 3);
  BOOST_TEST(
      load_value(save_value<std::int32_t>(1, declare({"sword", "bow", "longbow"})), latest) == 2);
}

BOOST_AUTO_TEST_CASE(a_migration_distinguishes_a_renamed_value_from_a_new_one_with_its_name) {
  const auto declare = [](Attach<Holder<Weapon>>& game) {
    game.state().field("weapon", &Holder<Weapon>::value);
    game.rename_value("bow", "longbow");
    game.drop_column("world", "value");
    game.migration("the weapon has moved", [](AttachedMigrator& save) {
      save.get_world().set("weapon", save.get_world().get<Weapon>("value"));
    });
  };
  BOOST_TEST((load_value<Weapon>(save_value(OldWeapon::bow), declare) == Weapon::longbow));

  const auto declare_new_bow = [](Attach<Holder<Weapon>>& game) {
    describe_value(game);
    game.rename_value("bow", "longbow");
    game.migration("slings are bows",
                   [](AttachedMigrator& save) { save.get_world().set("value", Weapon::bow); });
  };
  BOOST_TEST((load_value<Weapon>(save_value(OldestWeapon::sling), declare_new_bow) == Weapon::bow));
}

BOOST_AUTO_TEST_CASE(two_used_elements_are_never_merged_into_one) {
  using Before = std::array<std::int32_t, 3>;
  using After = std::array<std::int32_t, 2>;
  const auto declare = [](auto& game) {
    describe_value(game);
    game.state().name_indices("value", {"wood", "rock"});
    game.rename_value("stone", "rock");
    game.rename_value("iron", "rock");
  };
  const Save save = save_value<Before>({10, 20, 30}, describe_indexed<Before, before::Ore>);
  BOOST_TEST(contains(get_load_error<After>(save, declare), "value[iron]"));
}

BOOST_AUTO_TEST_CASE(an_unnamed_array_grows_only_by_a_declaration) {
  const auto check = []<std::size_t size>(std::array<std::int32_t, size> stock) {
    using After = std::array<std::int32_t, size + 1>;
    const Save save = save_value(stock);
    BOOST_TEST(contains(get_load_error<After>(save), R"(declare_appended("world", "value"))"));
    After initial{};
    initial.back() = 9;
    const auto declare = [](auto& game) {
      describe_value(game);
      game.declare_appended("world", "value");
    };
    const After loaded = load_value<After>(save, declare, initial);
    BOOST_TEST(loaded[2] == 30);
    BOOST_TEST(loaded.back() == 9);
  };
  check(std::array<std::int32_t, 3>{10, 20, 30});
  check(std::array<std::int32_t, 20>{10, 20, 30});
}

BOOST_AUTO_TEST_CASE(former_names_translate_unnamed_indices) {
  const auto declare = []<class Value>(Attach<Holder<Value>>& game) {
    describe_indexed<Value, after::Ore>(game);
    game.declare_former_names("world", "value", {"wood", "stone", "iron", "count"});
  };
  using After = std::array<std::int32_t, 4>;
  const Save array = save_value(std::array<std::int32_t, 3>{10, 20, 30});
  BOOST_TEST((load_value<After>(array, declare) == After{0, 10, 30, 20}));
  const Save vector = save_value(std::vector<std::int32_t>{10, 20, 30});
  BOOST_TEST(load_value<std::vector<std::int32_t>>(vector, declare) ==
             std::vector({0, 10, 30, 20}));
}

BOOST_AUTO_TEST_CASE(a_grid_with_different_dimensions_is_rejected) {
  struct Wide {
    std::int32_t cells[4][5];
  };
  struct Tall {
    std::int32_t cells[5][4];
  };
  const auto declare = []<class Grid>(Attach<Holder<Grid>>& game) {
    game.state().table("grid", [](Holder<Grid>& holder) -> auto& { return holder.value.cells; });
  };
  BOOST_TEST(contains(get_load_error<Tall>(save_value<Wide>({}, declare), declare),
                      "had 4 elements and has 5"));
}

BOOST_AUTO_TEST_CASE(reordered_rows_retain_their_lists_and_pointers) {
  const auto game = define_mines<before::Ore>()->create(1, {});
  Mines& mines = state_of<Mines>(*game);
  mines.tiles = {{1, {10}}, {2, {20, 21}}, {3, {30}}};
  mines.busiest = &mines.tiles[1];
  game->step();
  const auto loaded = load_game(*define_mines<after::Ore>(), write_memory_save(*game)).simulation;
  const Mines& moved = state_of<Mines>(*loaded);
  BOOST_TEST_REQUIRE(moved.tiles.size() == 4U);
  BOOST_TEST(moved.tiles[0].height == 7);
  BOOST_TEST(moved.tiles[2].items == std::vector({30}));
  BOOST_TEST(moved.tiles[3].items == std::vector({20, 21}));
  BOOST_TEST(moved.busiest == &moved.tiles[3]);
}

BOOST_AUTO_TEST_CASE(a_new_member_has_its_constructors_value) {
  using Units = std::vector<Unit>;
  const Save save = save_value<Units>({{3, 0, {}}}, [](auto& game) {
    game.state().table("units", &Holder<Units>::value).field("hp", &Unit::hp);
  });
  const Units loaded = load_value<Units>(save, [](auto& game) {
    game.state()
        .table("units", &Holder<Units>::value)
        .field("hp", &Unit::hp)
        .field("integrity", &Unit::integrity)
        .field("skills", &Unit::skills);
  });
  BOOST_TEST(loaded.at(0).hp == 3);
  BOOST_TEST(loaded.at(0).integrity == 100);
  BOOST_TEST(loaded.at(0).skills == std::vector({4, 5}));

  const Save without_value = save_value<float>(0, [](auto& /*game*/) {});
  BOOST_TEST(load_value<float>(without_value, describe_value<float>, 1.5F) == 1.5F);
  using Long = std::array<std::int32_t, 20>;
  BOOST_TEST(load_value<Long>(without_value, describe_value<Long>, {1, 2})[1] == 2);
}

BOOST_AUTO_TEST_CASE(a_new_pointer_loads_as_null) {
  struct Squad {
    std::vector<Tile> tiles;
    Tile* leader = nullptr;
    std::vector<Tile*> members;
  };
  const auto define = [](bool has_pointers) {
    return define_attached_game<Squad>([&](auto& game) {
      game.start([](std::uint64_t /*seed*/) {
        auto squad = std::make_unique<Squad>();
        squad->leader = squad->members.emplace_back(&squad->tiles.emplace_back());
        return squad;
      });
      game.state().table("tiles", &Squad::tiles);
      if (has_pointers) game.state().pointer("leader", &Squad::leader, "tiles");
      if (has_pointers) game.state().pointer("members", &Squad::members, "tiles");
      game.restorable();
    });
  };
  const auto loaded =
      load_game(*define(true), write_memory_save(*define(false)->create(1, {}))).simulation;
  BOOST_TEST(state_of<Squad>(*loaded).leader == nullptr);
  BOOST_TEST(state_of<Squad>(*loaded).members.empty());
}

BOOST_AUTO_TEST_CASE(a_load_lists_what_a_save_without_names_cannot_check) {
  using Order = std::variant<Idle, Stunned>;
  Snapshot state(save_value<Order>(Stunned{}));
  const ColumnRef kind = state.schema().column_named("world", "value.kind");
  state.edit_schema().tables[kind.table].columns[kind.column].names.clear();
  MemorySink sink;
  Workers workers(1);
  write_save(state, sink, workers);
  const Save save(memory_source(std::move(sink.bytes)));
  const auto loaded = load_game(*define_release<Order>({}, describe_value<Order>), save);
  BOOST_TEST(contains(loaded.notes.at(0), "value.kind cannot be checked"));

  using Swapped = std::variant<Stunned, Idle>;
  const auto swapped = load_value<Swapped>(save, [](auto& game) {
    describe_value(game);
    game.declare_former_names("world", "value.kind", {"Idle", "Stunned"});
  });
  BOOST_TEST(std::holds_alternative<Stunned>(swapped));
}

BOOST_AUTO_TEST_CASE(ordinary_type_changes_need_no_migration) {
  BOOST_TEST(load_value<std::optional<std::int32_t>>(save_value<std::int32_t>(0)).value() == 0);
  const Save numbers = save_value(std::vector<std::int32_t>{7});
  BOOST_TEST(load_value<std::vector<std::optional<std::int32_t>>>(numbers).at(0).value() == 7);

  using Sorted = std::map<std::string, std::int32_t>;
  using Hashed = std::unordered_map<std::string, std::int32_t>;
  const Sorted sorted{{"a", 1}, {"b", 2}, {"c", 3}, {"d", 4}};
  const Hashed hashed(sorted.begin(), sorted.end());
  BOOST_TEST((load_value<Hashed>(save_value(sorted)) == hashed));
  BOOST_TEST((load_value<Sorted>(save_value(hashed)) == sorted));
}

BOOST_AUTO_TEST_CASE(invalid_name_declarations_are_rejected) {
  const auto get_error = [](const DeclareRelease<float>& declare) {
    return catch_error_message(ErrorKind::usage, [&] { define_release<float>(0, declare); });
  };
  BOOST_TEST(contains(get_error([](auto& game) { game.state().name_values("value", {"a"}); }),
                      "not a described integer or constant"));
  BOOST_TEST(contains(get_error([](auto& game) { game.state().name_indices("other", {"a"}); }),
                      "not a described array"));
  BOOST_TEST(contains(get_error([](auto& game) { game.state().name_values("other", {"a", "a"}); }),
                      "same name"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::release_test
