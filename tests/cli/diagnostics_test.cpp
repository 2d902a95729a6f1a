#include <boost/test/unit_test.hpp>
#include <string>

#include "program.hpp"

namespace diagnostics_test {

using mka::test::ProcessResult;

namespace {

struct DiagnosticsFixture : mka::test::ProgramFixture {
  void record_two_pokes() const {
    run_json(
        "run realm --set size=4 --steps 30 --threads 3 --keyframes 25 --record game.mkr "
        "--poke 20:provinces.food:10:1 --poke 20:provinces.food:11:7");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(diagnostics, DiagnosticsFixture)

BOOST_AUTO_TEST_CASE(bisect_reports_two_injected_faults_and_the_next_keyframe) {
  record_two_pokes();
  const ProcessResult result = run_json("bisect game.mkr", 1);
  BOOST_TEST(result.get_integer("row") == 10);
  BOOST_TEST(result.get_integer("recorded") - result.get_integer("replayed") == 1);
  BOOST_TEST(result.get_integer("columns/0/cell_count") == 2);
  BOOST_TEST(result.get_integer("columns/0/cells/1/row") == 11);
  BOOST_TEST(result.get_string("outside_write/column") == "provinces.food");
  BOOST_TEST(!result.has_key("system"));
  BOOST_TEST(result.get_integer("keyframe/steps_later") == 5);
  BOOST_TEST(run_json("info game.mkr").get_string("machine").ends_with(", 3 threads"));
}

BOOST_AUTO_TEST_CASE(bisect_reports_the_trial_that_reproduces_the_recorded_step) {
  run_json("run faults --set fault=start_cache --steps 10 --record game.mkr");
  const ProcessResult result = run_json("bisect game.mkr", 1);
  BOOST_TEST(result.get_string("system") == "rents");
  BOOST_TEST(result.get_string("source").contains(".cpp:"));
  BOOST_TEST(result.get_string("cause") == "new_game");
  BOOST_TEST(!result.has_key("stray_write_possible"));
  BOOST_TEST(!run_json("bisect game.mkr --no-cause", 1).has_key("cause"));
}

BOOST_AUTO_TEST_CASE(cut_retains_the_diagnostics) {
  record_two_pokes();
  run_json("cut game.mkr --from 10 --to 22 -o cut.mkr");
  BOOST_TEST(run_json("bisect cut.mkr", 1).get_integer("columns/0/cell_count") == 2);
}

BOOST_AUTO_TEST_CASE(format_1_reports_a_single_cell_and_candidates_after_a_cut) {
  const std::string old = MKA_SOURCE_DIR "/tests/cli/format1/poked.mkr";
  run_json("cut '" + old + "' --from 2 -o cut.mkr");
  for (const std::string& file : {"'" + old + "'", std::string("cut.mkr")}) {
    const ProcessResult result = run_json("bisect " + file, 1);
    BOOST_TEST(result.get_integer("step") == 5);
    BOOST_TEST(result.get_integer("row") == 10);
    BOOST_TEST(result.get_integer("recorded") - result.get_integer("replayed") == 3);
    BOOST_TEST(result.get_string("candidates/0/name") == "harvest");
    BOOST_TEST(!result.has_key("system"));
    BOOST_TEST(!result.has_key("outside_write"));
  }
}

BOOST_AUTO_TEST_CASE(a_replay_saves_its_own_state_at_the_diverging_step) {
  run_json("run realm --set size=4 --steps 20 --save plain.mks");
  run_json(
      "run realm --set size=4 --steps 20 --keyframes 20 --record game.mkr --poke "
      "20:provinces.food:10:1");
  run_json("replay game.mkr --to 20 --save here.mks", 1);
  run_json("diff plain.mks here.mks");
}

BOOST_AUTO_TEST_CASE(debug_without_a_debugger_names_the_routine) {
  run_json("run scale --set pops=2000 --steps 3 --record game.mkr");
  const std::string line = "debug game.mkr pops.size:7 --at 2 --batch";
  const ProcessResult without = run_mka(line + " --debugger ./no-such-debugger");
  BOOST_TEST(without.exit_code != 0);
  BOOST_TEST(without.has_output("Install gdb or lldb"));
  BOOST_TEST(without.has_output("system 'growth'"));
  run_json("debug game.mkr", 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace diagnostics_test
