#include <algorithm>
#include <mka/diff/state_diff.hpp>
#include <mka/game.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/cell_texts.hpp>
#include <set>

#include "savefmt/states.hpp"

namespace mka::test::content_test {
namespace {

using Names = std::vector<std::string>;
using Declaration = std::function<void(Game&)>;

struct Ware : Table<"wares"> {
  using Letters = Column<Ware, "letters", std::int16_t>;
  using Label = Column<Ware, "label", Text>;
  using Next = Column<Ware, "next", Ref<Ware>>;
};
struct Shelf : Table<"shelves"> {
  using Holds = Column<Shelf, "holds", Ref<Ware>, group_key>;
  using Price = Column<Shelf, "price", Per<Ware, std::int32_t>>;
};
struct Shop : Table<"shops", dynamic> {
  using Sells = Column<Shop, "sells", Ref<Ware>, group_key>;
  using Likes = Column<Shop, "likes", Id<Ware>>;
  using Rents = Column<Shop, "rents", Ref<Shelf>>;
  using Parent = Column<Shop, "parent", Id<Shop>, OnDelete::cascade>;
  using Rival = Column<Shop, "rival", Id<Shop>, OnDelete::clear>;
  using Till = Column<Shop, "till", std::array<std::int32_t, 2>>;
};
using Fame = NumberVar<Ware, "fame", std::int32_t>;
using Swaps = MapVar<Ware, "swaps", Ref<Ware>, Ref<Ware>>;
using Parts = ListVar<Ware, "parts", Ware>;
using Needs = Relation<"needs", Ware, Ware>;
using Stocks = Relation<"stocks", Shop, Ware>;

struct Sale {
  Ref<Ware> ware;
  static constexpr auto record = describe("sale", "ware");
};

/// The start state depends on the wares' names and not on their order, so migrating a new game of
/// one release must give a new game of the other.
std::shared_ptr<const Rules> define_release(const Names& names, const Declaration& declare = {}) {
  Game game("shops");
  game.table<Ware::Letters, Ware::Label, Ware::Next>({.names = names});
  game.table<Shelf::Holds, Shelf::Price>({.rows = 2});
  game.table<Shop::Sells, Shop::Likes, Shop::Rents, Shop::Parent, Shop::Rival, Shop::Till>(
      {.archive = true});
  game.variables<Fame, Swaps, Parts>();
  game.relations<Needs, Stocks>();
  game.timer([](Sale) {});
  const auto ale = game.row<Ware>("ale");
  const auto bread = game.row<Ware>("bread");
  game.start("wares",
             [=](Entities<Ware> wares, WriteAny<Ware::Letters> letters, WriteAny<Ware::Next> next,
                 WriteAny<Shelf::Holds> holds, WriteAny<Shelf::Price> price, WriteVar<Fame> fame) {
               const Ref<Shelf> ale_shelf{ale < bread ? 0U : 1U};
               holds[ale_shelf] = ale;
               holds[Ref<Shelf>{1 - ale_shelf.row}] = bread;
               for (auto ware : wares) {
                 const auto size = static_cast<std::int16_t>(names[ware.index()].size());
                 letters[ware] = size;
                 next[ware] = bread;
                 if (size == 4) continue;  // Nothing uses such a ware.
                 price[ware][ale_shelf] = size;
                 fame.set(ware, 10 * size);
               }
             });
  if (declare) declare(game);
  return std::move(game).finish();
}

/// Adds a start routine that references cheese from every kind of column, variable, relation and
/// timer.
void declare_shops(Game& game) {
  const auto ale = game.row<Ware>("ale");
  const auto bread = game.row<Ware>("bread");
  const auto cheese = game.row<Ware>("cheese");
  game.start("shops",
             [=](Create<Shop::Sells, Shop::Likes, Shop::Rents, Shop::Parent, Shop::Rival> open,
                 Destroy<Shop> close, WriteVar<Swaps> swaps, WriteVar<Parts> parts,
                 WriteLinks<Needs> needs, WriteLinks<Stocks> stocks, Timers<Sale> sales,
                 WriteById<Shop::Till> till) {
               const Ref<Shelf> shelf{ale < bread ? 0U : 1U};
               const Id<Shop> first = open(cheese, ale, shelf, {}, {});
               const Id<Shop> second = open(ale, cheese, shelf, first, {});
               till[0].set(first, 3);
               open(bread, {}, shelf, {}, second);
               close(open(cheese, cheese, shelf, {}, {}));
               swaps.set(ale, cheese, bread);
               swaps.set(ale, bread, cheese);
               swaps.set(cheese, ale, ale);
               parts.append(cheese, ale);
               parts.append(cheese, cheese);
               parts.append(bread, cheese);
               needs.link(cheese, ale, 1);
               needs.link(bread, cheese, 2);
               stocks.link(second, cheese);
               sales.set(Date::of(9, 1, 1), {cheese});
             });
}

std::string format_cell_by_name(const StateView& state, const char* table, const char* column,
                                const char* row) {
  const Schema& schema = state.schema();
  const RowRef found =
      locate_row(state, schema.table_named(table), row);  // Perhaps in the archive.
  const ColumnRef column_ref = schema.column_named(schema.tables[found.table].name, column);
  return cell_text(state, column_ref, read_cell(state, column_ref, found.row));
}

/// Returns all cells of the table `name`, such as "ale cheese bread; ...".
std::string format_table(const StateView& state, const char* name) {
  const std::size_t table = state.schema().table_named(name);
  std::string text;
  for (std::size_t row = 0; row < state.rows(table); ++row) {
    for (std::size_t column = 0; column < state.schema().tables[table].columns.size(); ++column) {
      text += column > 0 ? " " : row > 0 ? "; " : "";
      text += cell_text(state, {table, column}, read_cell(state, {table, column}, row));
    }
  }
  return text;
}

struct FirstRelease {
  Loaded load_into_release(const Names& current_names, const Declaration& declare = {},
                           const LoadOptions& options = {}) const {
    return load_world(define_release(current_names, declare), save, options);
  }
  Loaded load_with_migration(const std::function<void(Migrator&)>& edit) const {
    return load_into_release({"bread", "tea", "cheese", "ale"},
                             [&](Game& game) { game.migration("edit", edit); });
  }

  Names names{"ale", "bread", "cheese", "salt"};
  Save save = open_save(save_to_bytes(World(define_release(names, declare_shops), 1)));
};

BOOST_FIXTURE_TEST_SUITE(content, FirstRelease)

BOOST_AUTO_TEST_CASE(any_order_of_rows_with_one_added_and_one_removed_gives_that_release_s_state) {
  Names current_names{"ale", "bread", "cheese", "tea"};
  do {
    const World expected(define_release(current_names, declare_shops), 1);
    const Loaded result = load_into_release(current_names);
    BOOST_TEST(result.migrated);
    BOOST_TEST(result.world.fingerprint() == expected.fingerprint());
  } while (std::ranges::next_permutation(current_names).found);
  BOOST_TEST(!load_into_release(names).migrated);
}

BOOST_AUTO_TEST_CASE(a_removed_row_is_rejected_with_a_list_of_its_references) {
  for (const char* reference :
       {"no row 'cheese'", "shelves.price[cheese] (1 row)", "shops.sells (1 row)", "shops.likes",
        "wares@fame.owner", "wares@swaps.key", "more"}) {
    expect_error(ErrorKind::incompatible, reference, [&] { load_into_release({"ale", "bread"}); });
  }
}

BOOST_AUTO_TEST_CASE(a_replacement_inherits_references_and_retains_its_own_entries) {
  const Loaded result = load_into_release(
      {"bread", "ale"}, {}, {.replace = {{"wares", "cheese", "bread"}, {"wares", "cheese", ""}}});
  const World& world = result.world;
  BOOST_TEST(format_cell_by_name(world, "shops", "sells", "0v1") == "bread");
  BOOST_TEST(format_cell_by_name(world, "shops", "likes", "1v1") == "bread");
  BOOST_TEST(format_cell_by_name(world, "shops", "likes", "3v1") == "bread");
  BOOST_TEST(format_table(world, "wares@fame") == "bread 50; ale 30");
  BOOST_TEST(format_table(world, "wares@swaps") == "bread ale ale; ale bread bread");
  BOOST_TEST(format_table(world, "wares@parts") == "bread 0 bread");
  BOOST_TEST(format_table(world, "needs") == "bread ale 1");
  BOOST_TEST(format_cell_by_name(world, "timers@sale", "ware", "0") == "bread");

  const Loaded chained = load_into_release({"bread", "ale"}, [](Game& game) {
    game.replace_row("wares", "cheese", "curd");
    game.replace_row("wares", "curd", "bread");
    game.drop_row("wares", "cheese");
  });
  BOOST_TEST(chained.world.fingerprint() == world.fingerprint());
}

BOOST_AUTO_TEST_CASE(a_declared_replacement_is_rejected_until_values_are_merged_or_dropped) {
  const auto replace_cheese = [](Game& game) { game.replace_row("wares", "cheese", "bread"); };
  for (const char* expected :
       {"wares.letters (1 value)", "shelves.price[cheese] (1 value)", "wares@fame (1 value)",
        "wares@parts (2 values)", "wares@swaps (1 value)", "needs (1 value)", "drop_row"}) {
    expect_error(ErrorKind::incompatible, expected,
                 [&] { load_into_release({"ale", "bread"}, replace_cheese); });
  }
  const auto merge_cheese = [](Migrator& state) {
    const auto ale = state.row<Ware>("ale");
    const auto bread = state.row<Ware>("bread");
    const auto cheese = state.row<Ware>("cheese");
    state.set<Fame>(bread, state.get<Fame>(bread) + state.get<Fame>(cheese));
    state.set<Ware::Letters>(cheese, 0);
    state.erase<Parts>(cheese);
    state.erase<Swaps>(ale, cheese);
    state.unlink<Needs>(bread, cheese);
  };
  const auto load_merged = [&](bool drops_price) {
    return load_into_release({"ale", "bread"}, [&](Game& game) {
      replace_cheese(game);
      game.migration("merge", merge_cheese);
      if (drops_price) game.drop_column("shelves", "price[cheese]");
    });
  };
  expect_error(ErrorKind::incompatible, "would discard shelves.price[cheese] (1 value).",
               [&] { load_merged(false); });
  BOOST_TEST(format_table(load_merged(true).world, "wares@fame") == "ale 30; bread 110");
}

BOOST_AUTO_TEST_CASE(a_replace_option_is_rejected_until_values_are_merged_or_dropped) {
  LoadOptions options{.replace = {{"wares", "cheese", "bread"}}};
  const auto load_replaced = [&] { return load_into_release({"ale", "bread"}, {}, options); };
  expect_error(ErrorKind::incompatible, "would discard needs (1 value), shelves.price[cheese]",
               load_replaced);
  options.drop = {"shelves.price[cheese]"};
  options.merge = {"wares.letters", "wares@fame"};
  expect_error(ErrorKind::incompatible,
               "discard needs (1 value), wares@parts (2 values), wares@swaps (1 value).",
               load_replaced);
  options.drop = {};
  options.merge.emplace_back("shelves.price");
  options.replace.push_back({"wares", "cheese", ""});
  const Loaded result = load_replaced();
  BOOST_TEST(format_cell_by_name(result.world, "wares", "letters", "bread") == "11");
  BOOST_TEST(format_cell_by_name(result.world, "shelves", "price[bread]", "0") == "11");
  BOOST_TEST(format_table(result.world, "wares@fame") == "ale 30; bread 110");
  for (const char* name : {"wares.next", "wares@parts", "shops.till", "wares.jam"}) {
    options.merge = {name};
    expect_error(ErrorKind::usage, "cannot be merged", load_replaced);
  }
}

BOOST_AUTO_TEST_CASE(a_migration_merges_only_the_values_that_it_adds_to_the_replacement) {
  Snapshot state(save);
  state.set(state.schema().column_named("shelves", "price[cheese]"), 1, 4);
  save = open_save(save_to_bytes(state));
  const auto load_merged = [&] {
    load_into_release({"ale", "bread"}, [](Game& game) {
      game.replace_row("wares", "cheese", "bread");
      game.migration("merge one shelf", [](Migrator& old) {
        const auto bread = old.row<Ware>("bread");
        const auto cheese = old.row<Ware>("cheese");
        old.get<Ware::Letters>(cheese);
        old.set<Shelf::Price>(Ref<Shelf>{0}, bread, old.get<Shelf::Price>(Ref<Shelf>{0}, cheese));
      });
    });
  };
  expect_error(ErrorKind::incompatible, "shelves.price[cheese] (1 value)", load_merged);
  expect_error(ErrorKind::incompatible, "wares.letters (1 value)", load_merged);
}

BOOST_AUTO_TEST_CASE(dropping_a_row_removes_its_entries_items_and_timers) {
  const auto drop_cheese = [](Game& game) { game.drop_row("wares", "cheese"); };
  expect_error(ErrorKind::incompatible, "still used by shops.sells (1 row).",
               [&] { load_into_release({"ale", "bread"}, drop_cheese); });
  const Loaded result = load_into_release({"ale", "bread"}, [&](Game& game) {
    drop_cheese(game);
    game.migration("sell ale", [](Migrator& state) {
      const auto ale = state.row<Ware>("ale");
      for (const auto shop : state.all<Shop>()) state.set<Shop::Sells>(shop, ale);
      state.assign<Parts>(ale, {ale, state.row<Ware>("cheese"), state.row<Ware>("bread")});
    });
  });
  const World& world = result.world;
  BOOST_TEST(format_cell_by_name(world, "shops", "likes", "1v1") == "null");
  BOOST_TEST(format_table(world, "wares@fame") == "ale 30; bread 50");
  BOOST_TEST(format_table(world, "wares@parts") == "ale 0 ale; ale 1 bread");
  for (const char* table : {"wares@swaps", "needs", "stocks", "timers@sale", "shops@archive"}) {
    BOOST_TEST(format_table(world, table) == "", table);
  }
}

BOOST_AUTO_TEST_CASE(a_migration_copies_an_entity_and_reads_a_map_by_key) {
  const Loaded result = load_with_migration([](Migrator& state) {
    const auto ale = state.row<Ware>("ale");
    BOOST_TEST((state.get<Swaps>(ale, state.row<Ware>("bread")) == state.row<Ware>("cheese")));
    BOOST_TEST(!state.has<Swaps>(ale, ale));
    const auto original = Id<Shop>::from_raw(make_id(1, 1));
    state.set<Shop::Till>(original, 1, 8);
    state.set<Shop::Till>(state.copy(original), 0, 2);
  });
  BOOST_TEST(format_cell_by_name(result.world, "shops", "likes", "3v2") == "cheese");
  BOOST_TEST(format_cell_by_name(result.world, "shops", "parent", "3v2") == "0v1");
  BOOST_TEST(format_cell_by_name(result.world, "shops", "till[1]", "3v2") == "8");
  BOOST_TEST(format_cell_by_name(result.world, "shops", "till[0]", "1v1") == "0");
  BOOST_TEST(format_table(result.world, "stocks") == "1v1 cheese 0; 3v2 cheese 0");
}

BOOST_AUTO_TEST_CASE(a_migration_changes_the_item_type_of_a_list) {
  using Counts = ListVar<Ware, "parts", Fixed>;
  const auto define_game = [](auto variable, const Declaration& declare) {
    Game game("lists");
    game.table<Ware::Letters>({.names = {"ale", "bread"}});
    game.variables<decltype(variable)>();
    if (declare) declare(game);
    return std::move(game).finish();
  };
  const auto convert_lists = [&](std::size_t ware_count) {
    return load_world(define_game(Counts{},
                                  [=](Game& game) {
                                    game.migration("count", [=](Migrator& state) {
                                      for (const auto ware : state.all<Ware>()) {
                                        std::vector<Fixed> counts;
                                        for (const auto part : state.items<Parts>(ware))
                                          counts.emplace_back(static_cast<int>(part.ref().row) + 5);
                                        if (ware.ref().row < ware_count)
                                          state.assign<Counts>(ware, counts);
                                      }
                                    });
                                  }),
                      save);
  };
  save = open_save(save_to_bytes(World(define_game(Parts{},
                                                   [](Game& game) {
                                                     game.start("fill", [](Entities<Ware> wares,
                                                                           WriteVar<Parts> parts) {
                                                       for (auto ware : wares)
                                                         parts.append(ware, ware);
                                                     });
                                                   }),
                                       1)));
  BOOST_TEST(format_table(convert_lists(2).world, "wares@parts") == "ale 0 5; bread 0 6");
  expect_error(ErrorKind::game, "changes the type of wares@parts, but does not convert",
               [&] { convert_lists(1); });

  save = open_save(save_to_bytes(World(define_game(Parts{}, {}), 1)));
  BOOST_TEST(format_table(convert_lists(0).world, "wares@parts") == "");
}

BOOST_AUTO_TEST_CASE(a_migration_changes_the_type_of_an_archived_column) {
  using Count = Column<Shop, "takings", std::int32_t>;
  using Money = Column<Shop, "takings", Fixed>;
  Game first("takings");
  first.table<Count>({.archive = true});
  first.start("open", [](Create<Count> open, Destroy<Shop> close) {
    open(150);
    close(open(250));
  });
  save = open_save(save_to_bytes(World(std::move(first).finish(), 1)));
  const auto convert_takings = [&](bool converts_archive) {
    Game second("takings");
    second.table<Money>({.archive = true});
    second.migration("money", [=](Migrator& state) {
      auto shops = state.all<Shop>();
      if (converts_archive) shops.push_back(state.all_archived<Shop>().at(0));
      for (const auto shop : shops)
        state.set<Money>(shop, Fixed::ratio(state.get<Count>(shop), 100));
    });
    return load_world(std::move(second).finish(), save);
  };
  expect_error(ErrorKind::game, "all_archived", [&] { convert_takings(false); });
  const Loaded result = convert_takings(true);
  BOOST_TEST(format_cell_by_name(result.world, "shops", "takings", "0v1") == "1.5");
  BOOST_TEST(format_cell_by_name(result.world, "shops", "takings", "1v1") == "2.5");
}

BOOST_AUTO_TEST_CASE(references_from_a_removed_row_are_ignored) {
  const auto define_chained = [](const Names& current_names) {
    Game game("chained");
    game.table<Ware::Next>({.names = current_names});
    game.start("point", [](Entities<Ware> wares, WriteAny<Ware::Next> next) {
      for (auto ware : wares) next[ware] = ware.ref();
    });
    return std::move(game).finish();
  };
  save = open_save(save_to_bytes(World(define_chained({"ale", "bread"}), 1)));
  BOOST_TEST(format_cell_by_name(load_world(define_chained({"bread"}), save).world, "wares", "next",
                                 "0") == "bread");
}

BOOST_AUTO_TEST_CASE(an_inapplicable_replacement_is_a_usage_error) {
  const auto expect_rejection = [&](const char* expected_text, const RowSuccessor& successor) {
    expect_error(ErrorKind::usage, expected_text,
                 [&] { load_into_release({"ale", "bread"}, {}, {.replace = {successor}}); });
  };
  expect_rejection("still has 'ale'", {"wares", "ale", "bread"});
  expect_rejection("it has no row 'jam'", {"wares", "jam", "bread"});
  expect_rejection("the game has no row 'jam'", {"wares", "cheese", "jam"});
}

BOOST_AUTO_TEST_CASE(a_renamed_row_retains_its_cells_and_elements) {
  const Loaded result = load_into_release(
      {"ale", "brie", "bread"}, [](Game& game) { game.rename_row("wares", "cheese", "brie"); });
  BOOST_TEST(format_cell_by_name(result.world, "wares", "letters", "brie") == "6");
  BOOST_TEST(format_cell_by_name(result.world, "shelves", "price[brie]", "0") == "6");
  BOOST_TEST(format_cell_by_name(result.world, "shops", "sells", "0v1") == "brie");
}

BOOST_AUTO_TEST_CASE(a_row_of_a_newer_release_is_never_discarded) {
  save = open_save(
      save_to_bytes(World(define_release(names, [](Game& game) { game.build("1.1"); }), 1)));
  expect_error(ErrorKind::incompatible, "Update the game", [&] {
    load_into_release({"ale", "bread", "cheese"}, [](Game& game) { game.build("1.0"); });
  });
}

BOOST_AUTO_TEST_CASE(unnamed_rows_are_named_by_order_or_by_a_migration) {
  const auto define_colours = [](TableOptions options, const Declaration& declare = {}) {
    Game game("colours");
    game.table<Ware::Letters>(std::move(options));
    if (declare) declare(game);
    return std::move(game).finish();
  };
  Snapshot old(World(define_colours({.rows = 2}), 1));
  old.set({0, 0}, 1, 7);
  save = open_save(save_to_bytes(old));
  const auto load_blue_letters = [&](const Names& current_names, const Declaration& declare) {
    return format_cell_by_name(
        load_world(define_colours({.names = current_names}, declare), save).world, "wares",
        "letters", "blue");
  };
  BOOST_TEST(load_blue_letters({"red", "blue"}, {}) == "7");
  expect_error(ErrorKind::incompatible, "name_rows",
               [&] { load_blue_letters({"blue", "green", "red"}, {}); });
  BOOST_TEST(load_blue_letters({"blue", "green", "red"}, [](Game& game) {
               game.migration("names",
                              [](Migrator& state) { state.name_rows<Ware>({"red", "blue"}); });
             }) == "7");
  expect_error(ErrorKind::game, "call name_rows before", [&] {
    load_blue_letters({"blue", "red"}, [](Game& game) {
      game.migration("too late", [](Migrator& state) {
        state.row<Ware>("red");
        state.name_rows<Ware>({"red", "blue"});
      });
    });
  });
}

BOOST_AUTO_TEST_CASE(named_rows_that_change_groups_take_their_keys_from_a_new_game) {
  const auto define_shelves = [](const Names& shelves) {
    Game game("shelved");
    game.table<Ware::Letters>({.names = {"ale", "bread"}});
    game.table<Shelf::Holds>({.names = shelves});
    game.start("fill", [](WriteAny<Shelf::Holds> holds) { holds[Ref<Shelf>{1}] = {1}; });
    return std::move(game).finish();
  };
  save = open_save(save_to_bytes(World(define_shelves({"top", "low"}), 1)));
  BOOST_TEST(format_cell_by_name(load_world(define_shelves({"low", "top"}), save).world, "shelves",
                                 "holds", "top") == "bread");
}

BOOST_AUTO_TEST_CASE(a_migration_reads_and_writes_old_and_new_rows_by_type) {
  using Colour = Column<Shop, "colour", std::uint8_t>;
  const Loaded result = load_with_migration([](Migrator& state) {
    const auto cheese = state.row<Ware>("cheese");
    const auto tea = state.row<Ware>("tea");
    BOOST_TEST(!state.find_row<Ware>("jam"));
    BOOST_TEST(state.get<Fame>(tea) == 30);
    state.set<Shelf::Price>(Ref<Shelf>{0}, tea, state.get<Shelf::Price>(Ref<Shelf>{0}, cheese) + 1);
    state.set<Ware::Label>(tea, state.add_text("Green"));
    state.assign<Parts>(tea, state.items<Parts>(cheese));
    state.erase<Parts>(cheese);
    state.set<Swaps>(tea, tea, state.entries<Swaps>(cheese).at(0).second);
    state.erase<Swaps>(state.row<Ware>("ale"), cheese);
    state.unlink<Needs>(cheese, state.links<Needs>(cheese).at(0).first);
    const Id<Shop> shop = state.create<Shop>();
    state.set<Shop::Sells>(shop, tea);
    state.set<Shop::Till>(shop, 1, 9);
    state.link<Stocks>(shop, tea, 5);
  });
  const World& world = result.world;
  BOOST_TEST(format_cell_by_name(world, "shelves", "price[tea]", "1") == "7");
  BOOST_TEST(format_cell_by_name(world, "wares", "label", "tea") == "Green");
  BOOST_TEST(format_table(world, "wares@parts") == "bread 0 cheese; tea 0 ale; tea 1 cheese");
  BOOST_TEST(format_table(world, "wares@swaps") == "tea tea ale; cheese ale ale; ale bread cheese");
  BOOST_TEST(format_table(world, "needs") == "bread cheese 2");
  BOOST_TEST(format_table(world, "stocks") == "1v1 cheese 0; 3v2 tea 5");
  BOOST_TEST(format_cell_by_name(world, "shops", "till[1]", "3v2") == "9");

  expect_error(ErrorKind::game, "declare it as it was", [&] {
    load_with_migration(
        [](Migrator& state) { state.get<Column<Ware, "letters", Fixed>>(Ref<Ware>{0}); });
  });
  expect_error(ErrorKind::incompatible, "no longer has shops.colour", [&] {
    load_with_migration([](Migrator& state) { state.set<Colour>(state.all<Shop>().at(0), 1); });
  });
}

BOOST_AUTO_TEST_CASE(a_migration_destroys_as_a_step_does) {
  constexpr auto first = Id<Shop>::from_raw(make_id(0, 1));
  const Loaded result = load_with_migration([=](Migrator& state) { state.destroy(first); });
  const World expected(define_release({"bread", "tea", "cheese", "ale"},
                                      [=](Game& game) {
                                        declare_shops(game);
                                        game.start("close",
                                                   [=](Destroy<Shop> close) { close(first); });
                                      }),
                       1);
  BOOST_TEST(result.world.rows(result.world.schema().table_named("shops")) == 1U);
  BOOST_TEST(result.world.fingerprint() == expected.fingerprint());
}

BOOST_AUTO_TEST_CASE(a_diff_between_releases_matches_rows_by_name) {
  Snapshot later(load_into_release({"ale", "salt", "bread", "cheese"}).world);
  later.set(later.schema().column_named("wares", "letters"), 3, 99);
  std::set<std::string> cells;
  const StateDiff diff = diff_states(save, later, {5});
  for (const TableDifference& table : diff.tables) {
    for (const RowDifference& row : table.details) cells.insert(row.column + ", " + row.key);
  }
  BOOST_TEST(cells == std::set<std::string>{"letters, row cheese"});
}

BOOST_AUTO_TEST_CASE(an_array_is_renamed_and_dropped_as_one) {
  Snapshot old(save);
  for (TableInfo& table : old.edit_schema().tables) {
    for (ColumnInfo& column : table.columns) {
      if (column.name.starts_with("till[")) column.name.replace(0, 4, "cash");
    }
  }
  const std::uint64_t fingerprint = save.fingerprint();
  save = open_save(save_to_bytes(old));
  expect_error(ErrorKind::incompatible, "no longer has shops.cash[0]",
               [&] { load_into_release(names); });
  const Declaration rename = [](Game& game) { game.rename_column("shops", "cash", "till"); };
  BOOST_TEST(load_into_release(names, rename).world.fingerprint() == fingerprint);
  BOOST_TEST(load_into_release(names, {}, {.drop = {"shops.cash"}}).migrated);
}

BOOST_AUTO_TEST_CASE(every_element_of_an_array_is_planned_marked_and_archived) {
  World world(define_release(names,
                             [](Game& game) {
                               declare_shops(game);
                               game.system("earn", Every::day,
                                           [](Rows<Shop> shops, Write<Shop::Till> till) {
                                             for (auto shop : shops) till[1][shop] += 4;
                                           });
                               game.system("close", Every::day,
                                           [](Entities<Shop> shops, Read<Shop::Till> till,
                                              Destroy<Shop> close) {
                                             for (auto shop : shops) {
                                               if (till[1][shop] == 8) close(shop);
                                             }
                                           });
                             }),
              1);
  BOOST_TEST(world.rules()->plan.stages.size() == 2U);
  for (int step = 0; step < 2; ++step) {
    world.step();
    BOOST_TEST(world.fingerprint() == compute_state_fingerprint(world));
  }
  const auto first = Id<Shop>::from_raw(make_id(0, 1));
  BOOST_TEST(world.get<ReadArchive<Shop::Till>>()[1][first].value() == 8);
  BOOST_TEST(world.get<ReadArchive<Shop::Till>>()[0][first].value() == 3);
  const auto price = world.get<Read<Shelf::Price>>();
  BOOST_TEST(price.size() == 4U);
  BOOST_TEST(price[Ref<Ware>{2}][Ref<Shelf>{0}] == 6);
  BOOST_CHECK_THROW(price[Ref<Ware>{4}], std::out_of_range);
}

BOOST_AUTO_TEST_CASE(invalid_names_and_arrays_are_rejected_when_declared) {
  expect_error(ErrorKind::usage, "two rows named 'ale'",
               [] { define_release({"ale", "bread", "ale"}); });
  expect_error(ErrorKind::usage, "row 'rye bread'",
               [] { define_release({"ale", "bread", "rye bread"}); });
  expect_error(ErrorKind::usage, "has no row 'bread'", [] { define_release({"ale"}); });
  expect_error(ErrorKind::usage, "once as an array", [&] {
    define_release(names, [](Game& game) { game.add_column("shelves", {"price"}); });
  });
  for (int ware = 0; ware < 1'024; ++ware) names.push_back("ware" + std::to_string(ware));
  expect_error(ErrorKind::usage, "counting each element", [&] { define_release(names); });
  expect_error(ErrorKind::usage, "must be declared first",
               [] { Game("shops").table<Shelf::Price>({.rows = 1}); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::content_test
