// A watched game that restores its own earlier states.

#include "watch/game_runner.hpp"

namespace mka::test::rewind_test {

struct RewindingGame : GameRunner {
  ProcessResult compare_scripts(const std::string& a, const std::string& b,
                                int expected_exit_code) const {
    return run_json("compare 'lifetime-game " + a + "' 'lifetime-game " + b + "'",
                    expected_exit_code);
  }
};

BOOST_FIXTURE_TEST_SUITE(watch_rewinds, RewindingGame)

BOOST_AUTO_TEST_CASE(a_recording_discards_the_rewound_ticks) {
  record_script("a.mkr", "start ticks 2 add 50 ticks 3 rewind 2 2 ticks 4 finish");
  record_script("b.mkr", "start ticks 6 finish");
  const ProcessResult info = run_json("info a.mkr");
  BOOST_TEST(info.get_integer("steps") == 6);
  BOOST_TEST(info.get_integer("abandoned_steps") == 3);
  BOOST_TEST(info.get_string("replacements") == "[]");
  run_json("diff a.mkr b.mkr");
}

BOOST_AUTO_TEST_CASE(a_recorded_difference_after_a_rewind_has_its_part) {
  record_script("a.mkr", "start part-tick 1 part-tick 9 rewind 1 1 part-tick 3 finish");
  record_script("b.mkr", "start part-tick 1 part-tick 2 finish");
  const ProcessResult result = run_json("diff a.mkr b.mkr", 1);
  BOOST_TEST(result.get_integer("step") == 2);
  BOOST_TEST(result.get_string("system") == "late");
}

BOOST_AUTO_TEST_CASE(an_incorrect_restore_is_recorded_as_a_replacement) {
  record_script("a.mkr", "start ticks 4 rewind 2 7 ticks 2 finish");
  BOOST_TEST(run_json("info a.mkr").get_string("replacements") == "[2]");
  record_script("b.mkr", "start ticks 4 finish");
  const ProcessResult result = run_json("diff a.mkr b.mkr", 1);
  BOOST_TEST(result.has_output("replaced at step 2"));
  BOOST_TEST(!result.has_output("\"system\""));
}

BOOST_AUTO_TEST_CASE(a_rewind_to_a_later_tick_is_a_failure) {
  BOOST_TEST(record_script("a.mkr", "start ticks 2 rewind 3 3 ticks 1")
                 .err.contains("rewound to tick 3, but it is only at tick 2"));
}

BOOST_AUTO_TEST_CASE(compare_sees_only_the_ticks_that_are_not_rewound) {
  compare_scripts(
      "start max-rewind 3 add 50 ticks 3 rewind 0 0 ticks 5 add 50 ticks 2 "
      "rewind 5 5 ticks 1",
      "start ticks 6", 0);
}

BOOST_AUTO_TEST_CASE(compare_reports_the_values_and_part_of_a_retained_tick) {
  const ProcessResult result =
      compare_scripts("start max-rewind 2 part-tick 1 part-tick 9 rewind 1 1 part-tick 3 ticks 5",
                      "start part-tick 1 part-tick 2 ticks 5", 1);
  BOOST_TEST(result.get_integer("step") == 2);
  BOOST_TEST(result.get_string("system") == "late");
  BOOST_TEST(result.get_integer("recorded") == 4);
  BOOST_TEST(result.get_integer("replayed") == 3);
}

BOOST_AUTO_TEST_CASE(compare_does_not_attribute_an_incorrect_restore_to_a_part) {
  const ProcessResult result =
      compare_scripts("start max-rewind 2 part-tick 1 part-tick 9 rewind 1 7 part-tick 2",
                      "start part-tick 1 part-tick 2", 1);
  BOOST_TEST(result.get_integer("step") == 2);
  BOOST_TEST(result.get_string("outside_write/when") == "before");
  BOOST_TEST(!result.has_output("\"system\""));
}

BOOST_AUTO_TEST_CASE(compare_fails_after_a_rewind_beyond_the_declared_maximum) {
  BOOST_TEST(compare_scripts("start max-rewind 2 ticks 4 rewind 1 1 ticks 3", "start ticks 4", 1)
                 .has_output("set_max_rewind"));
}

BOOST_AUTO_TEST_CASE(a_misprediction_before_an_undeclared_rewind_is_not_a_divergence) {
  for (const std::string declaration : {"", "max-rewind 1 "}) {
    for (const std::string option : {"", " --continue"}) {
      BOOST_TEST_INFO_SCOPE(declaration << option);
      const ProcessResult result =
          run_json("compare 'lifetime-game start ticks 6' 'lifetime-game start " + declaration +
                       "ticks 1 add 50 ticks 4 rewind 1 1 ticks 5'" + option,
                   1);
      BOOST_TEST(result.has_output("set_max_rewind"), result.out);
      BOOST_TEST(!result.has_key("step"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_step_count_does_not_pass_ticks_that_an_undeclared_rewind_discards) {
  BOOST_TEST(run_json("compare 'lifetime-game start ticks 4' "
                      "'lifetime-game start ticks 4 rewind 1 9 ticks 3' --steps 3",
                      1)
                 .has_output("set_max_rewind"));
}

BOOST_AUTO_TEST_CASE(another_failure_after_a_divergence_does_not_replace_it) {
  for (const std::string failure : {"kill", "rewind 9 9"}) {
    BOOST_TEST(compare_scripts("start ticks 1 add 50 ticks 3 " + failure, "start ticks 6", 1)
                   .get_integer("step") == 2);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::rewind_test
