#include <boost/test/unit_test.hpp>
#include <string>

#include "example.hpp"

namespace mka::test {
namespace {

struct Lua : Example {
  Lua() : Example("lua") {}
};

BOOST_FIXTURE_TEST_SUITE(lua, Lua)

BOOST_AUTO_TEST_CASE(sorted_iteration_passes_the_audit) {
  run_game("--steps 30 --record game.mkr");
  BOOST_TEST(run_example("audit game.mkr").get_string("diverged") == "false");
}

BOOST_AUTO_TEST_CASE(audit_reports_the_field_that_depends_on_the_order_of_pairs) {
  for (int seed = 1; seed <= 5; ++seed) {
    run_game("--set order=pairs --steps 5 --record game.mkr --seed " + std::to_string(seed));
    const ProcessResult audit = run_example("audit game.mkr", 1);
    BOOST_TEST(audit.get_integer("step") == 1);
    BOOST_TEST(audit.get_string("table") == "towns");
    BOOST_TEST(audit.get_string("column") == "gold");
    BOOST_TEST(audit.get_string("system") == "trade");
  }
}

BOOST_AUTO_TEST_CASE(towns_are_created_and_destroyed_across_a_save_and_load) {
  expect_load_matches_uninterrupted_run(150);
  const auto get_founded_count = [&](const std::string& save) {
    return run_example("export " + save + " --table market").get_integer("rows/0/founded");
  };
  BOOST_TEST(get_founded_count("first.mks") > 24);
  BOOST_TEST(get_founded_count("last.mks") > get_founded_count("first.mks"));
}

BOOST_AUTO_TEST_CASE(the_program_links_no_engine) { expect_no_engine_symbols(); }

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test
