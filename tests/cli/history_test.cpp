// The stock `mka` does not contain the game `watched`, so it has only the recordings.

#include <boost/test/unit_test.hpp>
#include <string>

#include "cli/program.hpp"

namespace mka::test::history_test {
namespace {

struct WatchedFixture : ProgramFixture {
  void record_game(const std::string& name, const std::string& arguments,
                   const std::string& budget = "2") const {
    BOOST_TEST_REQUIRE(
        run_shell("MKA_HISTORY_BUDGET=" + budget + " MKA_RECORD=" + name + " watched " + arguments)
            .exit_code == 0);
  }
};

BOOST_FIXTURE_TEST_SUITE(recorded_history, WatchedFixture)

BOOST_AUTO_TEST_CASE(diff_gives_the_row_the_values_and_the_part) {
  record_game("a.mkr", "10");
  record_game("b.mkr", "10 nudge 7");
  const ProcessResult result = run_json("diff a.mkr b.mkr", 1);
  BOOST_TEST(result.get_integer("step") == 7);
  BOOST_TEST(result.get_string("column") == "fuel");
  BOOST_TEST(result.get_integer("row") == 5);
  BOOST_TEST(result.get_integer("recorded") == 93);
  BOOST_TEST(result.get_integer("replayed") == 96);
  BOOST_TEST(result.get_string("system") == "burn");
  BOOST_TEST(result.get_string("columns/1/cells/0/system") == "tick");
}

BOOST_AUTO_TEST_CASE(any_step_is_saved_exported_and_traced) {
  record_game("a.mkr", "10 rename 4");
  BOOST_TEST(run_json("info a.mkr").get_string("history_complete") == "true");
  const ProcessResult saved = run_json("replay a.mkr --to 6 --save six.mks");
  BOOST_TEST(saved.get_integer("steps_checked") == 0);
  BOOST_TEST(saved.get_string("save_fingerprint") == saved.get_string("fingerprint"));
  BOOST_TEST(run_mka("export six.mks --table ships --columns id,fuel").has_output("\n50,94"));
  BOOST_TEST(
      run_mka("export a.mkr --table ships --columns id,fuel --every 3").has_output("\n9,50,91"));
  const ProcessResult traced = run_json("trace a.mkr ships.name:@50");
  BOOST_TEST(traced.get_size("changes") == 1U);
  BOOST_TEST(traced.get_integer("changes/0/step") == 4);
  BOOST_TEST(traced.get_string("changes/0/old") == "ship");
  BOOST_TEST(traced.get_string("changes/0/by") == "burn");
}

BOOST_AUTO_TEST_CASE(reading_may_start_at_any_step_of_the_compression_window) {
  record_game("a.mkr", "1030");
  for (const std::string from : {"1023", "1024", "1027"}) {
    run_json("cut a.mkr --from " + from + " -o cut.mkr");
    run_json("check cut.mkr");
  }
}

BOOST_AUTO_TEST_CASE(each_tool_names_the_missing_changes) {
  record_game("a.mkr", "10", "0");
  const ProcessResult info = run_json("info a.mkr");
  BOOST_TEST(info.get_string("history_complete") == "false");
  BOOST_TEST(info.get_string("missing_history/0/table") == "ships");
  BOOST_TEST(info.get_integer("missing_history/0/steps") == 10);
  for (const char* arguments :
       {"replay a.mkr --to 1 --save out.mks", "export a.mkr --table ships --every 1",
        "trace a.mkr ships.fuel:5", "cut a.mkr --from 1 -o out.mkr"}) {
    BOOST_TEST_INFO_SCOPE(arguments);
    const ProcessResult result = run_mka(arguments);
    BOOST_TEST(result.exit_code != 0);
    BOOST_TEST(result.has_output("ships.fuel in step 1"));
    BOOST_TEST(result.has_output("MKA_HISTORY_BUDGET"));
  }
}

BOOST_AUTO_TEST_CASE(a_replay_without_the_game_does_not_pass) {
  record_game("a.mkr", "10");
  BOOST_TEST(run_mka("replay a.mkr").exit_code != 0);
}

BOOST_AUTO_TEST_CASE(an_invalid_budget_is_reported) {
  BOOST_TEST(run_shell("MKA_HISTORY_BUDGET=much MKA_RECORD=a.mkr watched 3")
                 .has_output("MKA_HISTORY_BUDGET is 'much'"));
  BOOST_TEST(run_shell("MKA_HISTORY_BUDGET=1000001 MKA_RECORD=a.mkr watched 3")
                 .has_output("from 1 to 1000000"));
}

BOOST_AUTO_TEST_CASE(whitespace_around_a_numeric_environment_variable_is_ignored) {
  run_shell("MKA_HISTORY_BUDGET=' 0 \r' MKA_KEYFRAMES='2 \r' MKA_RECORD=a.mkr watched 3");
  const ProcessResult info = run_mka("info a.mkr");
  BOOST_TEST(info.has_output("2 keyframes"));
  BOOST_TEST(info.has_output("is missing"));
}

BOOST_AUTO_TEST_CASE(the_only_state_of_a_recording_without_steps_is_exported_and_traced) {
  record_game("a.mkr", "0");
  BOOST_TEST(run_json("export a.mkr --table ships --every 1").get_size("rows") > 0U);
  BOOST_TEST(run_json("trace a.mkr ships.fuel:5").get_integer("steps_checked") == 0);
}

BOOST_AUTO_TEST_CASE(show_rejects_a_recording_as_a_usage_error) {
  record_game("a.mkr", "1");
  BOOST_TEST(run_json("show a.mkr ships 1", 2).has_output("mka replay"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::history_test
