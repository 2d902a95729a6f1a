// Recordings as the sides of `compare`.

#include <format>
#include <fstream>
#include <sstream>

#include "watch/compare_runner.hpp"

namespace mka::test::compare_recording_test {

/// Returns the script that the CI guide passes to `git bisect run` for a watched game.
std::string read_watched_bisect_script() {
  std::ostringstream guide;
  guide << std::ifstream(MKA_SOURCE_DIR "/docs/ci.md").rdbuf();
  const std::string text = guide.str();
  const std::size_t first = text.find('\'', text.rfind("git bisect run sh -c")) + 1;
  std::string script = text.substr(first, text.find('\'', first) - first);
  for (std::size_t index = 0; (index = script.find("/tmp/")) != std::string::npos;)
    script.erase(index, 5);
  return script;
}

BOOST_FIXTURE_TEST_SUITE(compare_recordings, CompareRunner)

BOOST_AUTO_TEST_CASE(either_side_or_both_may_be_a_recording) {
  record_game("a.mkr");
  record_game("b.mkr", "hp=5");
  BOOST_TEST(compare_sides("a.mkr", "", 0).get_integer("steps_checked") == 10);
  BOOST_TEST(compare_sides("", "a.mkr", 0).get_string("sides/1/recording") == "a.mkr");
  for (const auto& [a, b] : {std::pair{"a.mkr", "hp=5"}, {"", "b.mkr"}, {"a.mkr", "b.mkr"}}) {
    BOOST_TEST_INFO_SCOPE(a << " against " << b);
    const ProcessResult result = compare_sides(a, b, 1);
    BOOST_TEST(result.get_integer("step") == 5);
    BOOST_TEST(format_column(result) == "units.hp");
    BOOST_TEST(result.get_string("key") == "id 11");
    BOOST_TEST(result.get_integer("recorded") == 95);
    BOOST_TEST(result.get_integer("replayed") == 92);
    BOOST_TEST(result.get_string("system") == "units");
  }
  BOOST_TEST(compare_sides("a.mkr", "hp=5", 1).get_string("source").contains("compared_game.cpp"));
}

BOOST_AUTO_TEST_CASE(a_recording_may_have_another_description_and_ignored_columns) {
  record_game("a.mkr", "with=bonus gold=2");
  compare_sides("a.mkr", "", 0, "--ignore world.gold");
  const ProcessResult result = compare_sides("hp=5", "a.mkr", 1, "--ignore world.gold");
  BOOST_TEST(result.get_size("columns") == 1U);
  BOOST_TEST(result.get_integer("recorded") == 92);
}

BOOST_AUTO_TEST_CASE(a_cell_is_recovered_from_a_column_that_has_no_change_log) {
  const std::string game = "units=5000 noise=1 ";
  record_game("a.mkr", game);
  BOOST_TEST(run_mka("replay a.mkr --to 5 --save a.mks").exit_code != 0);
  const ProcessResult live = compare_sides(game, game + "x=5 hp=5", 1);
  const ProcessResult recorded = compare_sides("a.mkr", game + "x=5 hp=5", 1);
  const ProcessResult swapped = compare_sides(game + "x=5", "a.mkr", 1);
  BOOST_TEST(recorded.get_string("columns/0/cells") == live.get_string("columns/0/cells"));
  BOOST_TEST(recorded.get_string("columns/1/cells") == live.get_string("columns/1/cells"));
  BOOST_TEST(swapped.get_string("recorded") == live.get_string("columns/1/cells/0/raw/1"));
}

BOOST_AUTO_TEST_CASE(recordings_of_format_2_are_compared) {
  const std::string file = MKA_SOURCE_DIR "/tests/cli/format2/structs.mkr";
  BOOST_TEST(compare_sides(file, file, 0).get_integer("steps_checked") ==
             run_json("info " + file).get_integer("steps"));
}

BOOST_AUTO_TEST_CASE(recordings_of_the_engine_are_compared) {
  run_command(
      "mka run minimal --steps 9 --record a.mkr && "
      "mka run minimal --steps 9 --record b.mkr --poke 4:villages.grain:7:1");
  const ProcessResult result = compare_sides("a.mkr", "b.mkr", 1, "--continue");
  BOOST_TEST(format_column(result) == "villages.grain");
  BOOST_TEST(result.get_integer("step") == 4);
}

BOOST_AUTO_TEST_CASE(a_shorter_or_longer_recording_fails) {
  record_game("a.mkr");
  BOOST_TEST(compare_sides("a.mkr", "ticks=11", 1).get_string("sides/0/ended_first") == "true");
  BOOST_TEST(compare_sides("a.mkr", "ticks=9", 1).get_string("sides/1/ended_first") == "true");
  compare_sides("a.mkr", "ticks=11", 0, "--steps 10");
}

BOOST_AUTO_TEST_CASE(no_truncation_of_a_recording_passes) {
  record_game("a.mkr", "ticks=3");
  const std::string bytes = read_file("a.mkr");
  for (std::size_t removed = 1; removed <= bytes.size(); removed += 1 + removed / 2) {
    BOOST_TEST_INFO_SCOPE(removed << " bytes removed");
    write_file("b.mkr", bytes.substr(0, bytes.size() - removed));
    compare_sides("b.mkr", "ticks=3", 3);
    compare_sides("b.mkr", "b.mkr", 3);
  }
}

BOOST_AUTO_TEST_CASE(an_unfinished_recording_still_shows_a_divergence) {
  run_shell("MKA_RECORD=a.mkr compared-game fail=8");
  BOOST_TEST(compare_sides("a.mkr", "hp=5", 1).get_integer("step") == 5);
  compare_sides("a.mkr", "", 3);
  compare_sides("a.mkr", "", 0, "--steps 7");
  compare_sides("a.mkr", "", 3, "--steps 8");
}

BOOST_AUTO_TEST_CASE(a_recording_that_starts_later_passes_only_with_a_step_count) {
  run_command("MKA_KEYFRAMES=4 MKA_RECORD=a.mkr compared-game && mka cut a.mkr --from 4 -o b.mkr");
  BOOST_TEST(compare_sides("", "b.mkr", 1).get_string("sides/1/started_later") == "true");
  BOOST_TEST(compare_sides("b.mkr", "hp=6", 1).get_integer("step") == 6);
  BOOST_TEST(compare_sides("b.mkr", "", 0, "--steps 6").get_integer("sides/0/step") == 10);
}

BOOST_AUTO_TEST_CASE(an_empty_missing_or_single_recording_fails) {
  record_game("a.mkr", "ticks=0");
  BOOST_TEST(compare_sides("a.mkr", "a.mkr", 3).has_output("no steps"));
  BOOST_TEST(compare_sides("missing.mkr", "", 5).has_output("missing.mkr"));
  run_json("compare a.mkr", 2);
}

BOOST_AUTO_TEST_CASE(a_program_needs_its_exit_code_specified_against_a_recording) {
  record_game("a.mkr");
  compare_sides("a.mkr", "exit=3", 5);
  compare_sides("a.mkr", "exit=3", 0, "--exit-code 3");
}

BOOST_AUTO_TEST_CASE(a_series_is_followed_and_must_be_complete) {
  record_game("a.mkr", "menu=0");
  BOOST_TEST(compare_sides("a.mkr", "menu=0", 0).get_integer("steps_checked") == 13);
  BOOST_TEST(compare_sides("a.mkr", "menu=0 hp=5", 1).get_integer("watch") == 2);
  compare_sides("a.watch-2.mkr", "", 0);
  run_command("rm a.watch-2.mkr");
  compare_sides("a.mkr", "menu=0", 3);
}

BOOST_AUTO_TEST_CASE(a_recording_follows_the_order_of_overlapping_watches) {
  const std::string script = "static-start ticks 1 start ticks 2 static-start ticks 3";
  record_script("a.mkr", script);
  const ProcessResult result = run_json("compare a.mkr 'lifetime-game " + script + "'");
  BOOST_TEST(result.get_integer("steps_checked") == 6);
}

BOOST_AUTO_TEST_CASE(a_program_that_leaves_a_level_early_fails) {
  record_script("a.mkr", "start ticks 3 start ticks 1");
  const ProcessResult result =
      run_json("compare a.mkr 'lifetime-game start ticks 2 add 1 start ticks 1'", 1);
  BOOST_TEST(result.get_integer("watch") == 1);
  BOOST_TEST(result.get_integer("step") == 3);
}

BOOST_AUTO_TEST_CASE(the_git_bisect_script_returns_1_only_for_a_divergence_or_crash) {
  write_file("recipe.sh", read_watched_bisect_script());
  const auto run_script = [&](const std::string& arguments) {
    write_file("build/conquest", "#!/bin/sh\nexec compared-game " + arguments + "\n");
    return run_shell(R"(chmod +x build/*; PATH="$PWD/build:$PATH" sh recipe.sh)").exit_code;
  };
  run_command(R"(mkdir build; printf '#!/bin/sh\n' >build/cmake)");
  BOOST_TEST(run_script("") == 255);
  record_game("player.mkr");
  BOOST_TEST(run_script("") == 0);
  BOOST_TEST(run_script("with=bonus") == 0);
  BOOST_TEST(run_script("hp=5") == 1);
  BOOST_TEST(run_script("fail=5") == 1);
  BOOST_TEST(run_script("only=coins") == 125);
  BOOST_TEST(run_script("ticks=0") == 255);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::compare_recording_test
