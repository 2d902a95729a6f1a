// The failures and process ends of games that use the C API.

#include "watch/game_runner.hpp"

namespace mka::test::c_api_test {

BOOST_FIXTURE_TEST_SUITE(c_lifetimes, GameRunner)

BOOST_AUTO_TEST_CASE(exit_on_another_thread_finishes_a_watch) {
  run_command("MKA_RECORD=a.mkr lifetime-game-c watch-exit-on-thread");
  BOOST_TEST(count_steps("a.mkr") >= 1'000);
}

BOOST_AUTO_TEST_CASE(exit_on_another_thread_waits_for_the_step_of_a_sim) {
  run_command("lifetime-game-c sim-exit-on-thread");
  BOOST_TEST(count_steps("sim.mkr") >= 1);
}

BOOST_AUTO_TEST_CASE(a_watch_returns_a_failed_write_once) {
  const ProcessResult game =
      run_command(limit_file_size + "MKA_RECORD=a.mkr lifetime-game-c watch");
  BOOST_TEST(count_occurrences(game.out, "failure: a.mkr") == 1U);
  BOOST_TEST(game.err == "");
}

BOOST_AUTO_TEST_CASE(a_sim_runs_every_step_after_a_failed_write) {
  const ProcessResult game = run_command(limit_file_size + "trap '' XFSZ; lifetime-game-c sim");
  BOOST_TEST(count_occurrences(game.out, "failure") == 1U);
  BOOST_TEST(game.has_output("gold 1000\n"));
}

BOOST_AUTO_TEST_CASE(a_description_that_fails_in_a_later_level_fails_diff_and_compare) {
  run_command("MKA_RECORD=a.mkr lifetime-game-c invalid-second-level");
  BOOST_TEST(run_json("diff a.mkr a.mkr", 3).has_output("failed to start"));
  const ProcessResult result = run_json("compare 'lifetime-game-c invalid-second-level'", 1);
  BOOST_TEST(result.out.contains("the description is broken"));
}

BOOST_AUTO_TEST_CASE(a_tick_in_an_exit_handler_is_recorded_and_compared) {
  const std::string game = poison_freed_memory + "lifetime-game-c tick-at-exit ";
  run_command("MKA_RECORD=a.mkr " + game + "1");
  BOOST_TEST(count_steps("a.mkr") == 3);
  BOOST_TEST(run_json("compare '" + game + "1' '" + game + "2'", 1).get_string("system") == "late");
}

BOOST_AUTO_TEST_CASE(the_last_error_is_valid_in_an_exit_handler) {
  BOOST_TEST(
      run_command("lifetime-game-c error-at-exit").out.starts_with("at exit: missing.mks: cannot"));
}

BOOST_AUTO_TEST_CASE(rewound_ticks_are_neither_replayed_nor_compared) {
  BOOST_TEST(run_command("MKA_RECORD=a.mkr lifetime-game-c predict 2").out == "");
  run_command("MKA_RECORD=b.mkr lifetime-game-c predict 0");
  BOOST_TEST(run_json("info a.mkr").get_integer("abandoned_steps") == 10);
  run_json("diff a.mkr b.mkr");
  run_json("compare 'lifetime-game-c predict 2' 'lifetime-game-c predict 0'");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::c_api_test
