// A watch never stops its game, and no tool passes a run whose watch failed.

#include <format>

#include "watch/game_runner.hpp"

namespace mka::test::process_test {

BOOST_FIXTURE_TEST_SUITE(watch_failures, GameRunner)

BOOST_AUTO_TEST_CASE(an_invalid_path_is_reported_once) {
  const ProcessResult game = record_script("missing/a.mkr", "start ticks 5");
  BOOST_TEST(game.out == "game ended\n");
  BOOST_TEST(count_occurrences(game.err, "missing/a.mkr") == 1U);
}

BOOST_AUTO_TEST_CASE(a_failure_that_cannot_be_printed_does_not_stop_the_game) {
  BOOST_TEST(record_script("missing/a.mkr", "start ticks 5 2>&-").out == "game ended\n");
}

BOOST_AUTO_TEST_CASE(a_failed_write_is_reported_once_and_fails_diff) {
  const ProcessResult game =
      run_command(limit_file_size + "MKA_RECORD=a.mkr lifetime-game start ticks 1000");
  BOOST_TEST(game.out == "game ended\n");
  BOOST_TEST(count_occurrences(game.err, "a.mkr") == 1U);
  BOOST_TEST(run_json("diff a.mkr a.mkr", 3).has_output("unfinished"));
}

BOOST_AUTO_TEST_CASE(a_failed_part_is_reported_once_and_fails_diff_and_compare) {
  const std::string script = "start ticks 2 many-parts ticks 2";
  BOOST_TEST(count_occurrences(record_script("a.mkr", script).err, "names for parts") == 1U);
  BOOST_TEST(run_json("diff a.mkr a.mkr", 3).has_output("unfinished"));
  BOOST_TEST(run_json("compare 'lifetime-game " + script + "'", 1).has_output("names for parts"));
}

BOOST_AUTO_TEST_CASE(a_level_that_fails_to_start_fails_diff_and_compare) {
  const std::string script = "start ticks 2 invalid-start ticks 2 start ticks 2";
  BOOST_TEST(count_occurrences(record_script("a.mkr", script).err, "no longer recorded") == 1U);
  BOOST_TEST(run_json("diff a.mkr a.mkr", 3).has_output("failed to start"));
  BOOST_TEST(run_json("compare 'lifetime-game " + script + "'", 1).has_output("gold"));
}

BOOST_AUTO_TEST_CASE(a_failed_start_leaves_no_earlier_recording_at_its_path) {
  record_script("a.mkr", "start ticks 5");
  record_script("a.mkr", "invalid-start ticks 2 start ticks 2");
  BOOST_TEST(!has_file("a.mkr"));
  BOOST_TEST(count_steps("a.kept-1.mkr") == 5);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(process_ends, GameRunner)

BOOST_AUTO_TEST_CASE(exit_finishes_the_recording) {
  record_script("a.mkr", "start ticks 3 exit 0");
  BOOST_TEST(count_steps("a.mkr") == 3);
}

BOOST_AUTO_TEST_CASE(exit_on_another_thread_waits_for_the_tick) {
  for (const std::string start : {"start", "static-start"}) {
    record_script("a.mkr", start + " ticks 3 exit-on-thread");
    BOOST_TEST(count_steps("a.mkr") >= 4);
  }
}

BOOST_AUTO_TEST_CASE(exit_in_a_signal_handler_waits_for_the_tick) {
  run_command(
      "TSAN_OPTIONS=\"$TSAN_OPTIONS report_signal_unsafe=0\" MKA_RECORD=a.mkr "
      "lifetime-game start ticks 3 exit-on-signal");
  BOOST_TEST(count_steps("a.mkr") >= 4);
}

BOOST_AUTO_TEST_CASE(a_tick_in_an_exit_handler_or_a_static_destructor_is_recorded_and_compared) {
  for (const char* action : {"tick-at-exit", "static-tick"}) {
    const std::string game =
        std::format("{}lifetime-game start ticks 2 {}", poison_freed_memory, action);
    run_command(std::format("MKA_RECORD=a.mkr {} 1", game));
    BOOST_TEST(count_steps("a.mkr") == 5);
    const ProcessResult result = run_json(std::format("compare '{0} 1' '{0} 2'", game), 1);
    BOOST_TEST(result.get_integer("step") == 3);
    BOOST_TEST(result.get_string("system") == "late");
  }
}

BOOST_AUTO_TEST_CASE(a_tick_after_exit_has_finished_the_recording_is_harmless) {
  run_command("MKA_RECORD=a.mkr " + poison_freed_memory +
              "lifetime-game tick-at-exit 1 start ticks 2");
  BOOST_TEST(count_steps("a.mkr") == 2);
}

BOOST_AUTO_TEST_CASE(a_forked_child_leaves_the_recording_and_the_comparison_to_its_parent) {
  for (const std::string start : {"start", "static-start"}) {
    const std::string script = start + " ticks 3 fork ticks 4";
    BOOST_TEST(record_script("a.mkr", script).has_output("child status 0\n"));
    BOOST_TEST(count_steps("a.mkr") == 7);
    BOOST_TEST(run_json("compare 'lifetime-game " + script + "'").get_integer("steps_checked") ==
               7);
  }
}

BOOST_AUTO_TEST_CASE(compare_passes_games_that_end_normally_in_a_pipeline) {
  const ProcessResult result =
      run_json("compare 'lifetime-game start ticks 3 start ticks 2 exit 0 | cat'");
  BOOST_TEST(result.get_integer("steps_checked") == 5);
}

BOOST_AUTO_TEST_CASE(compare_fails_games_whose_crash_the_shell_hides) {
  BOOST_TEST(
      run_json("compare 'lifetime-game start ticks 3 kill | cat'", 5).has_output("after step 3"));
  BOOST_TEST(run_json("compare 'lifetime-game start ticks 3 finish kill | cat'", 5)
                 .has_output("its exit"));
  write_file("launch.sh", "lifetime-game start ticks 3 kill\ntrue\n");
  BOOST_TEST(run_json("compare 'sh launch.sh'", 5).has_output("without finishing its watch"));
}

#ifdef __GLIBC__
BOOST_AUTO_TEST_CASE(compare_fails_games_whose_exit_code_the_shell_hides) {
  const std::string game = "'lifetime-game start ticks 3 exit 7 | cat'";
  BOOST_TEST(
      run_json("compare 'lifetime-game start ticks 3' " + game, 5).has_output("exit code 7"));
  BOOST_TEST(run_json("compare " + game + " --exit-code 0", 5).has_output("exit code 7"));
}
#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::process_test
