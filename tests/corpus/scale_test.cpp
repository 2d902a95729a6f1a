#include "scale/scale.hpp"

#include <boost/test/unit_test.hpp>
#include <mka/state/snapshot.hpp>
#include <mka/world.hpp>
#include <numeric>

#include "games.hpp"

namespace scale_test {

namespace {

using namespace mka;

std::shared_ptr<const Rules> make_small_scale_rules() {
  return Catalog{corpus::list_games()}.create("scale", {{"pops", "20000"}});
}

std::vector<std::int64_t> sum_columns(const World& world) {
  std::vector<std::int64_t> totals;
  for (const auto& [table, column] : {std::pair{"pops", "size"},
                                      {"pops", "wealth"},
                                      {"locations", "growth"},
                                      {"countries", "treasury"}}) {
    const ColumnRef column_ref = world.schema().column_named(table, column);
    const auto cells = read_cells(world, column_ref, {0, world.rows(column_ref.table)});
    totals.push_back(
        static_cast<std::int64_t>(std::accumulate(cells.begin(), cells.end(), std::uint64_t{0})));
  }
  return totals;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(scale_game)

BOOST_AUTO_TEST_CASE(column_sums_match_an_independent_implementation) {
  using Sums = std::vector<std::int64_t>;
  World world(make_small_scale_rules(), 1);
  BOOST_TEST(sum_columns(world) == Sums({2245746688000, 16709036933120, 0, 0}));
  world.step();
  BOOST_TEST(sum_columns(world) == Sums({2245746688000, 16720163966435, 94011, 6915663915}));
  while (world.clock().step < 365) world.step();
  BOOST_TEST(sum_columns(world) == Sums({2270180479608, 19677628901822, 199400, 2536432229675}));
}

BOOST_AUTO_TEST_CASE(plans_three_stages_with_mood_beside_census) {
  const auto rules = make_small_scale_rules();
  std::string plan;
  for (const auto& stage : rules->plan.stages) {
    for (const std::size_t system : stage) plan += rules->routines[system].name + " ";
    plan += "| ";
  }
  BOOST_TEST(plan == "growth | census mood | tax | ");
}

BOOST_AUTO_TEST_CASE(fingerprints_match_at_any_thread_count_and_schedule) {
  const auto rules = make_small_scale_rules();
  World reference(rules, 7, {.threads = 1});
  std::vector<World> others;
  for (const unsigned threads : {0, 2, 4, 8, 16})
    others.emplace_back(rules, 7, WorldOptions{.threads = threads});
  others.emplace_back(rules, 7, WorldOptions{.threads = 5, .schedule = 3});
  for (int step = 0; step < 70; ++step) {
    reference.step();
    BOOST_TEST_REQUIRE(reference.fingerprint() ==
                       compute_digest(reference, reference.workers()).fingerprint);
    for (World& other : others) {
      other.step();
      BOOST_TEST_REQUIRE(other.fingerprint() == reference.fingerprint());
    }
  }
}

BOOST_AUTO_TEST_CASE(accepts_only_commands_within_bounds) {
  const auto rules = make_small_scale_rules();
  World world(rules, 1);
  const std::array commands{make_command(*rules, scale::SetTax{{3}, 1000}),
                            make_command(*rules, scale::SetTax{{4}, 1001}),
                            make_command(*rules, scale::SetTax{{250}, 5}),
                            make_command(*rules, scale::Grant{{19'999}, 5})};
  BOOST_CHECK(std::ranges::equal(
      world.step(commands),
      std::array{Outcome::accepted, Outcome::rejected, Outcome::rejected, Outcome::accepted}));
  BOOST_TEST(world.get<Read<scale::Country::Tax>>()[Ref<scale::Country>{3}] == 1000);
}

BOOST_AUTO_TEST_CASE(validation_finds_an_invalid_group_key_around_a_chunk_boundary) {
  const World world(make_small_scale_rules(), 1);
  const ColumnRef home = world.schema().column_named("pops", "location");
  for (const std::size_t row : {chunk_rows - 1, chunk_rows, chunk_rows + 1, std::size_t{19'999}}) {
    for (const std::uint64_t location : {0, 300}) {
      Snapshot invalid(world);
      invalid.set(home, row, location);
      BOOST_TEST(find_validation_error(invalid).value().cause ==
                 "pops.location at row " + std::to_string(row) +
                     (location == 0 ? " is out of order" : " points at nothing in locations"));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace scale_test
