#include <deque>
#include <mka/state/snapshot.hpp>

#include "games.hpp"
#include "libmka/small_games.hpp"

namespace realm_test {

using namespace mka;
using namespace mka::test;

namespace {

std::shared_ptr<const Rules> make_realm_rules(const std::string& size, const std::string& step) {
  return Catalog{corpus::list_games()}.create("realm", {{"size", size}, {"step", step}});
}

void run_steps(World& world, int step_count) {
  for (int step = 0; step < step_count; ++step) world.step(world.ask_bots());
}

std::size_t count_rows(const World& world, std::string_view table) {
  return world.rows(world.schema().table_named(table));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(realm_game)

BOOST_AUTO_TEST_CASE(fingerprints_match_at_any_thread_count_for_every_step_length) {
  for (const char* step : {"hour", "day", "week", "month"}) {
    const auto rules = make_realm_rules("20", step);
    World reference(rules, 2, {.threads = 1});
    std::vector<World> others;
    for (const unsigned threads : {2, 3, 16})
      others.emplace_back(rules, 2, WorldOptions{.threads = threads});
    others.emplace_back(
        rules, 2, WorldOptions{.threads = 3, .schedule = 5, .regrouping = Regrouping::full_sort});
    for (int count = 0; count < 80; ++count) {
      run_steps(reference, 1);
      for (World& other : others) {
        run_steps(other, 1);
        BOOST_TEST_REQUIRE(other.fingerprint() == reference.fingerprint(),
                           step << " step " << count);
      }
    }
    BOOST_TEST(is_digest_consistent(reference));
  }
}

BOOST_AUTO_TEST_CASE(loading_at_any_step_preserves_later_fingerprints) {
  const auto rules = make_realm_rules("8", "month");
  World uninterrupted(rules, 4, {.threads = 1});
  run_steps(uninterrupted, 200);
  const std::size_t dead = count_rows(uninterrupted, "characters@archive");
  std::deque<World> loaded;
  for (int step = 0; step < 60; ++step) {
    loaded.emplace_back(rules, Snapshot(uninterrupted), WorldOptions{.threads = 1});
    if (loaded.size() > 12) loaded.pop_front();
    run_steps(uninterrupted, 1);
    for (World& world : loaded) {
      run_steps(world, 1);
      BOOST_TEST_REQUIRE(world.fingerprint() == uninterrupted.fingerprint());
    }
  }
  BOOST_TEST(count_rows(uninterrupted, "characters@archive") > dead + 5);
}

BOOST_AUTO_TEST_CASE(stays_active_and_valid_for_600_years_and_uses_every_table) {
  World world(make_realm_rules("4", "month"), 1, {.threads = 1});
  std::vector<bool> used(world.schema().tables.size());
  for (int century = 0; century < 6; ++century) {
    const std::size_t fallen = count_rows(world, "countries@archive");
    std::array<int, 2> outcomes{};
    for (int month = 0; month < 1'200; ++month) {
      for (const Outcome outcome : world.step(world.ask_bots()))
        ++outcomes[static_cast<std::size_t>(outcome)];
      BOOST_REQUIRE(!world.check_invariants());
      for (std::size_t table = 0; table < used.size(); ++table)
        used[table] = used[table] || world.rows(table) > 0;
    }
    BOOST_TEST(outcomes[0] > 100);
    BOOST_TEST(outcomes[1] > 1'000);
    BOOST_TEST(count_rows(world, "countries@archive") > fallen);
    BOOST_TEST(count_rows(world, "pops") > 100U);
    BOOST_TEST(count_rows(world, "pops") < 600U);
    BOOST_TEST(is_digest_consistent(world));
    BOOST_TEST(!find_validation_error(world));
  }
  BOOST_TEST(std::count(used.begin(), used.end(), false) == 0);
  BOOST_TEST(std::ranges::count(world.rules()->routines, Role::system, &Routine::role) >= 20);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace realm_test
