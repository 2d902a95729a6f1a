#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/save/salvage.hpp>
#include <set>
#include <string>
#include <utility>

#include "attach/games.hpp"
#include "attach/zoo.hpp"
#include "corrupt_columns.hpp"

namespace mka::test::attached_salvage_test {
namespace {

struct CorruptSaveFixture {
  CorruptSaveFixture() {
    for (int step = 0; step < 3; ++step) game->step();
    write_save(*game, intact, workers);
  }

  /// Corrupts each block of the save in turn. Returns the salvage results by corrupt column.
  std::map<std::string, SalvageResult> salvage_each_column(const Save* older) {
    std::map<std::string, SalvageResult> results;
    for (const auto& [column, bytes] : corrupt_each_column(intact.bytes)) {
      results.emplace(column, salvage_save(memory_source(bytes), workers, older));
    }
    std::size_t column_count = 0;
    for (const TableInfo& table : game->schema().tables) column_count += table.columns.size();
    BOOST_TEST_REQUIRE(results.size() == column_count);
    return results;
  }

  bool can_load_and_step(const SalvageResult& result) try {
    MemorySink sink;
    write_save(result.state, sink, workers);
    const LoadedGame loaded = load_game(catalog, Save(memory_source(std::move(sink.bytes))));
    for (int step = 0; step < 3; ++step) loaded.simulation->step();
    return true;
  } catch (const Error&) {
    return false;
  }

  /// Returns the columns whose loss is reported as a crash risk, and expects the game to run after
  /// the loss of any other column.
  std::set<std::string> find_risky_columns(const Save* older) {
    std::set<std::string> columns;
    for (const auto& [column, result] : salvage_each_column(older)) {
      if (result.crash_risks.empty()) {
        BOOST_TEST(can_load_and_step(result), "the game failed after the loss of " << column);
      } else {
        columns.insert(column);
      }
    }
    return columns;
  }

  Workers workers{1};
  Catalog catalog = zoo::create_catalog();
  std::unique_ptr<Simulation> game = catalog.define("zoo")->create(1, {.threads = 1});
  Save first_save = write_memory_save(*game);
  MemorySink intact;
};

struct Treasury {
  std::int32_t gold = 300;
  std::int32_t silver = 5;
  std::int32_t total = 305;
  std::int32_t copper = 0;
};

/// The setter limits gold to `max_gold`, and the load hook computes the total.
std::shared_ptr<const Definition> define_treasury(std::int32_t max_gold, bool has_copper) {
  return define_attached_game<Treasury>([=](Attach<Treasury>& game) {
    game.state().field(
        "gold", [](Treasury& treasury) { return treasury.gold; },
        [=](Treasury& treasury, std::int32_t gold) { treasury.gold = std::min(gold, max_gold); });
    game.state().field("silver", &Treasury::silver).field("total", &Treasury::total);
    game.state().field("doubled_silver", [](Treasury& treasury) { return 2 * treasury.silver; });
    game.state().derived("doubled_silver");
    if (has_copper) game.state().field("copper", &Treasury::copper);
    game.restorable([](Treasury& treasury) { treasury.total = treasury.gold + treasury.silver; });
  });
}

Save salvage_without_silver() {
  Workers workers(1);
  MemorySink intact;
  write_save(*define_treasury(1000, false)->create(1, {}), intact, workers);
  const Bytes corrupt_bytes = corrupt_each_column(intact.bytes).at("world.silver");
  MemorySink salvaged;
  write_save(salvage_save(memory_source(corrupt_bytes), workers).state, salvaged, workers);
  return Save(memory_source(std::move(salvaged.bytes)));
}

BOOST_FIXTURE_TEST_SUITE(attached_salvage, CorruptSaveFixture)

BOOST_AUTO_TEST_CASE(after_losing_any_column_the_game_runs_or_the_risk_is_reported) {
  const std::set<std::string> columns = find_risky_columns(nullptr);
  for (const char* column :
       {"animals.kind", "animals.keeper", "animals.food", "keepers.id", "world.random"}) {
    BOOST_TEST(columns.contains(column), column);
  }
  for (const char* column : {"animals.weight", "animals.mood[0]", "keepers.workload"}) {
    BOOST_TEST(!columns.contains(column), column);
  }
}

BOOST_AUTO_TEST_CASE(every_loss_is_a_crash_risk_or_unverified) {
  for (const Save* older : {static_cast<const Save*>(nullptr), &std::as_const(first_save)}) {
    for (const auto& [column, result] : salvage_each_column(older)) {
      const std::size_t warning_count = result.crash_risks.size() + result.unverified_losses.size();
      BOOST_TEST((warning_count == 0) == result.has_every_cell(), column);
    }
  }
}

BOOST_AUTO_TEST_CASE(lost_pointers_are_recovered_from_an_older_save) {
  const std::set<std::string> columns = find_risky_columns(&first_save);
  BOOST_TEST(!columns.contains("animals.keeper"));
  BOOST_TEST(!columns.contains("animals.food"));
  BOOST_TEST(!columns.contains("keepers.id"));
}

BOOST_AUTO_TEST_CASE(a_lost_selector_is_restored_from_the_member_that_it_selects) {
  const auto results = salvage_each_column(nullptr);
  for (const char* column : {"animals.mood.kind", "animals.cage.has"}) {
    BOOST_TEST_INFO_SCOPE(column);
    BOOST_TEST(results.at(column).is_exact());
    BOOST_TEST(compute_digest(results.at(column).state, workers).fingerprint ==
               game->fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(a_setter_that_changes_an_intact_value_fails_the_load) {
  const Save save = salvage_without_silver();
  for (const bool has_copper : {false, true}) {
    const std::string message = catch_error_message(
        ErrorKind::game, [&] { load_game(*define_treasury(255, has_copper), save); });
    BOOST_TEST(contains(message, "world.gold"), message);
    BOOST_TEST(contains(message, "300 became 255"), message);
  }
}

BOOST_AUTO_TEST_CASE(a_value_that_is_computed_from_a_lost_one_loads_with_a_note) {
  const Save save = salvage_without_silver();
  for (const bool has_copper : {false, true}) {
    const LoadedGame loaded = load_game(*define_treasury(1000, has_copper), save);
    BOOST_TEST(state_of<Treasury>(*loaded.simulation).total == 300);
    BOOST_TEST(std::ranges::count_if(loaded.notes, [](const std::string& note) {
                 return contains(note, "world.total");
               }) == 1);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::attached_salvage_test
