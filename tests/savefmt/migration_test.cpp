#include <algorithm>
#include <cfenv>
#include <functional>
#include <mka/detail/rules_builder.hpp>

#include "savefmt/states.hpp"

namespace mka::test::migration_test {
namespace {

using Declare = std::function<void(RulesBuilder&)>;
using Columns = std::vector<ColumnInfo>;

std::shared_ptr<const Rules> define_towns(Columns columns, const Declare& declare = {},
                                          std::size_t row_count = 3) {
  RulesBuilder builder("towns");
  builder.calendar(Date::of(1000, 1, 1));
  builder.add_table({"towns", TableKind::fixed, std::move(columns)}, {.rows = row_count});
  if (declare) declare(builder);
  return std::move(builder).finish();
}

const ColumnInfo gold{"gold", Type::i16};
const ColumnInfo size{"size", Type::u8};

/// A save in which town 1 has -300 gold and size 200.
Save make_town_save(const std::shared_ptr<const Rules>& rules) {
  Snapshot state(World(rules, 1));
  state.set(state.schema().column_named("towns", "gold"), 1, static_cast<std::uint16_t>(-300));
  state.set(state.schema().column_named("towns", "size"), 1, 200);
  return open_save(save_to_bytes(state));
}

std::string format_town_cell(const Loaded& result, const char* column) {
  const ColumnRef column_ref = result.world.schema().column_named("towns", column);
  return format_cell(result.world.schema()[column_ref].type,
                     read_cell(result.world, column_ref, 1));
}

bool has_note(const Loaded& result, std::string_view expected_text) {
  return std::ranges::any_of(result.notes,
                             [&](const std::string& note) { return note.contains(expected_text); });
}

struct OldSave {
  Loaded load_with_columns(Columns columns, const Declare& declare = {},
                           const LoadOptions& options = {}) const {
    return load_world(define_towns(std::move(columns), declare), save, options);
  }
  void expect_rejection(std::string_view expected_text, const Columns& columns) const {
    expect_error(ErrorKind::incompatible, expected_text, [&] { load_with_columns(columns); });
  }

  Save save = make_town_save(define_towns({gold, size}));
};

BOOST_FIXTURE_TEST_SUITE(migration, OldSave)

BOOST_AUTO_TEST_CASE(columns_may_be_added_reordered_and_widened) {
  const Loaded result =
      load_with_columns({{"walls", Type::f32}, {"size", Type::i32}, {"gold", Type::i64}});
  BOOST_TEST(result.migrated);
  BOOST_TEST(format_town_cell(result, "gold") == "-300");
  BOOST_TEST(format_town_cell(result, "size") == "200");
  BOOST_TEST(has_note(result, "added towns.walls"));
  BOOST_TEST(has_note(result, "towns.gold from i16 to i64"));
  BOOST_TEST(load_with_columns({size, gold}).world.fingerprint() == save.fingerprint());
}

BOOST_AUTO_TEST_CASE(no_column_is_dropped_or_narrowed_implicitly) {
  expect_rejection("no longer has towns.size", {gold});
  expect_rejection("would lose the -300 in row 1", {{"gold", Type::i8}, size});
  expect_rejection("would lose the -300 in row 1", {{"gold", Type::u64}, size});
  expect_rejection("would lose the 200 in row 1", {gold, {"size", Type::i8}});
  expect_rejection("only a migration", {{"gold", Type::fixed}, size});
  expect_error(ErrorKind::incompatible, "has 3 rows",
               [&] { load_world(define_towns({gold, size}, {}, 2), save); });
  BOOST_TEST(has_note(
      load_with_columns({gold}, [](RulesBuilder& game) { game.drop_column("towns", "size"); }),
      "dropped towns.size"));
  BOOST_TEST(
      has_note(load_with_columns({gold}, {}, {.drop = {"towns.size"}}), "dropped towns.size"));
}

BOOST_AUTO_TEST_CASE(dropping_is_suggested_only_if_it_would_succeed) {
  const auto suggests_dropping = [&](const Columns& columns) {
    try {
      load_with_columns(columns);
    } catch (const Error& error) {
      return error.advice() == Advice::migrate;
    }
    throw std::logic_error("it loaded");
  };
  BOOST_TEST(suggests_dropping({gold}));
  BOOST_TEST(!suggests_dropping({{"gold", Type::i8}, size}));
  BOOST_TEST(!suggests_dropping({{"gold", Type::i8}}));
}

BOOST_AUTO_TEST_CASE(a_newer_release_that_added_a_column_is_named) {
  const auto declare_release = [](const char* label) {
    return [label](RulesBuilder& game) { game.build(label); };
  };
  save = make_town_save(define_towns({gold, size}, declare_release("1.10")));
  expect_error(ErrorKind::incompatible, "a newer release, towns 1.10",
               [&] { load_with_columns({gold}, declare_release("1.9")); });
  expect_error(ErrorKind::incompatible, "another release, towns 1.10",
               [&] { load_with_columns({gold}, declare_release("nightly")); });
  expect_error(ErrorKind::incompatible, "no longer has",
               [&] { load_with_columns({gold}, declare_release("2.0")); });
}

BOOST_AUTO_TEST_CASE(a_table_may_be_added_unless_it_is_huge) {
  const auto declare_roads = [](std::size_t row_count) {
    return [row_count](RulesBuilder& game) {
      game.add_table({"roads", TableKind::fixed, {{"length"}}}, {.rows = row_count});
    };
  };
  BOOST_TEST(has_note(load_with_columns({gold, size}, declare_roads(10)), "added roads"));
  expect_error(ErrorKind::incompatible, "that many rows",
               [&] { load_with_columns({gold, size}, declare_roads(max_rows)); });
}

BOOST_AUTO_TEST_CASE(consecutive_renames_are_composed) {
  const Loaded result = load_with_columns({{"treasury", Type::i16}, size}, [](RulesBuilder& game) {
    game.rename_column("towns", "gold", "coins");
    game.rename_column("towns", "coins", "treasury");
  });
  BOOST_TEST(format_town_cell(result, "treasury") == "-300");
}

BOOST_AUTO_TEST_CASE(renaming_a_table_renames_its_archive_variables_and_references) {
  const World world = create_realm_world();
  Snapshot old(world);
  old.edit_schema().commands.clear();
  for (TableInfo& table : old.edit_schema().tables) {
    const auto revert_name = [](std::string& name) {
      if (name.starts_with("countries")) name.replace(0, 9, "nations");
    };
    revert_name(table.name);
    revert_name(table.owner);
    for (ColumnInfo& column : table.columns) {
      revert_name(column.target);
      if (column.name == "skill") column.name = "talent";
    }
  }
  Rules rules = *world.rules();
  rules.renames = {{"characters", "talent", "skill"}, {"nations", "", "countries"}};
  const Loaded result =
      load_world(std::make_shared<const Rules>(rules), open_save(save_to_bytes(old)));
  BOOST_TEST(result.world.fingerprint() == world.fingerprint());
}

BOOST_AUTO_TEST_CASE(migrations_run_in_a_chain_from_the_version_of_the_save) {
  const auto declare_migrations = [](int count) {
    return [count](RulesBuilder& game) {
      for (int version = 1; version <= count; ++version) {
        game.migration("halve, then add", [version](Snapshot& state) {
          const ColumnRef column_ref = state.schema().column_named("towns", "size");
          state.set(column_ref, 1,
                    state.get(column_ref, 1) / 2 + static_cast<std::uint64_t>(version));
        });
      }
    };
  };
  const Save second =
      open_save(save_to_bytes(load_with_columns({gold, size}, declare_migrations(1)).world));
  BOOST_TEST(format_town_cell(load_with_columns({gold, size}, declare_migrations(2)), "size") ==
             "52");
  BOOST_TEST(format_town_cell(load_world(define_towns({gold, size}, declare_migrations(2)), second),
                              "size") == "52");
  expect_error(ErrorKind::incompatible, "state version 2",
               [&] { load_world(define_towns({gold, size}), second); });
}

BOOST_AUTO_TEST_CASE(a_migration_runs_in_the_default_float_mode) {
  int rounding = -1;
  std::fesetround(FE_UPWARD);
  load_with_columns({gold, size}, [&](RulesBuilder& game) {
    game.migration("look", [&](Snapshot&) { rounding = std::fegetround(); });
  });
  std::fesetround(FE_TONEAREST);
  BOOST_TEST(rounding == FE_TONEAREST);
}

BOOST_AUTO_TEST_CASE(corruption_is_detected_during_migration) {
  const Save corrupt = open_save(corrupt_column(save_to_bytes(save), "towns", "size"));
  expect_error(ErrorKind::damaged, "towns.size",
               [&] { load_world(define_towns({gold}), corrupt); });
}

BOOST_AUTO_TEST_CASE(mods_are_named_and_only_gameplay_mods_block) {
  const auto define_with_mod = [](std::uint64_t hash, bool cosmetic) {
    return define_towns({gold, size}, [=](RulesBuilder& game) {
      game.add_mod({"guilds", "1.0", hash, cosmetic});
      game.add_column("towns", {.name = "guild", .local = cosmetic, .mod = "guilds"});
    });
  };
  const auto unmodded = define_towns({gold, size});
  const Save modded = make_town_save(define_with_mod(1, false));
  expect_error(ErrorKind::incompatible, "'guilds' 1.0 is missing",
               [&] { load_world(unmodded, modded); });
  expect_error(ErrorKind::incompatible, "has changed",
               [&] { load_world(define_with_mod(2, false), modded); });
  expect_error(ErrorKind::incompatible, "is extra",
               [&] { load_world(define_with_mod(1, false), save); });
  BOOST_TEST(
      has_note(load_world(unmodded, modded, {.drop_mods = {"guilds"}}), "dropped towns.guild"));
  BOOST_TEST(has_note(load_world(define_with_mod(2, false), modded, {.accept_mods = {"guilds"}}),
                      "changed"));

  const Save cosmetic_save = make_town_save(define_with_mod(1, true));
  BOOST_TEST(has_note(load_world(unmodded, cosmetic_save), "cosmetic mod 'guilds' 1.0 is missing"));
  BOOST_TEST(has_note(load_world(define_with_mod(2, true), cosmetic_save), "has changed"));
  BOOST_TEST(load_world(define_with_mod(1, true), save).world.fingerprint() == save.fingerprint());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::migration_test
