// Several watches, in one process or in many, share one MKA_RECORD.

#include <filesystem>
#include <mka/replay/recorder.hpp>
#include <set>
#include <vector>

#include "replay/ledger/ledger.hpp"
#include "watch/game_runner.hpp"

namespace mka::test::series_test {

BOOST_FIXTURE_TEST_SUITE(series, GameRunner)

BOOST_AUTO_TEST_CASE(each_level_has_its_own_recording) {
  record_script("a.mkr", "start ticks 5 start ticks 6 start ticks 7");
  BOOST_TEST(count_steps("a.mkr") == 5);
  BOOST_TEST(count_steps("a.watch-2.mkr") == 6);
  BOOST_TEST(count_steps("a.watch-3.mkr") == 7);
  BOOST_TEST(run_json("salvage a.mkr -o copy.mkr").get_string("exact") == "true");
}

BOOST_AUTO_TEST_CASE(diff_finds_a_difference_in_any_level) {
  record_script("a.mkr", "start ticks 5 start ticks 6 start ticks 7");
  record_script("same.mkr", "start ticks 5 start ticks 6 start ticks 7");
  BOOST_TEST(run_json("diff a.mkr same.mkr").get_integer("steps_shared") == 18);
  record_script("first.mkr", "start ticks 2 add 1 ticks 3 add -1 start ticks 6 start ticks 7");
  BOOST_TEST(run_json("diff a.mkr first.mkr", 1).get_integer("step") == 3);
  record_script("last.mkr", "start ticks 5 start ticks 6 start ticks 3 add 1 ticks 4");
  const ProcessResult in_last_level = run_json("diff a.mkr last.mkr", 1);
  BOOST_TEST(in_last_level.get_integer("step") == 4);
  BOOST_TEST(in_last_level.get_string("groups/1/0") == "last.watch-3.mkr");
}

BOOST_AUTO_TEST_CASE(diff_names_the_level_and_suggests_a_command_that_accepts_a_watched_game) {
  record_script("a.mkr", "start ticks 5 start ticks 6");
  record_script("b.mkr", "start ticks 5 start ticks 3 add 1 ticks 3");
  BOOST_TEST(run_json("diff a.mkr b.mkr", 1).get_integer("watch") == 2);
  run_command("mka salvage a.watch-2.mkr -o c.mkr && mka cut b.watch-2.mkr -o d.mkr");
  for (const std::string files : {"a.mkr b.mkr", "c.mkr d.mkr"}) {
    const ProcessResult report = run_mka("diff " + files);
    BOOST_TEST(report.has_output("'mka compare'"));
    BOOST_TEST(!report.has_output("bisect"));
  }
}

BOOST_AUTO_TEST_CASE(compare_names_the_level_that_diverges) {
  const std::string command =
      "compare 'lifetime-game start ticks 5 start ticks 6 start ticks 1' "
      "'lifetime-game start ticks 5 start ticks 3 add 1 ticks 3 start ticks 1'";
  const ProcessResult result = run_json(command, 1);
  BOOST_TEST(result.get_integer("watch") == 2);
  BOOST_TEST(result.get_integer("step") == 4);
  BOOST_TEST(run_mka(command).has_output("2 ('treasury')"));
}

BOOST_AUTO_TEST_CASE(compare_names_the_older_of_two_watches_that_overlap) {
  const std::string game = "lifetime-game static-start start ticks 2 static-start ";
  BOOST_TEST(run_json("compare '" + game + "ticks 1' '" + game + "add 1 ticks 1'", 1)
                 .get_integer("watch") == 1);
}

BOOST_AUTO_TEST_CASE(compare_names_no_cell_if_one_program_leaves_a_level_early) {
  const ProcessResult result = run_json(
      "compare 'lifetime-game start ticks 2 start ticks 1' 'lifetime-game start ticks 3'", 1);
  BOOST_TEST(result.get_integer("sides/0/watch") == 2);
  BOOST_TEST(result.get_integer("sides/1/watch") == 1);
  BOOST_TEST(result.get_integer("step") == 3);
  BOOST_TEST(!result.has_key("column"));
}

BOOST_AUTO_TEST_CASE(diff_follows_watches_that_overlap) {
  record_script("a.mkr", "static-start ticks 2 start ticks 3");
  record_script("b.mkr", "static-start ticks 2 start ticks 1 add 1 ticks 2");
  BOOST_TEST(run_json("diff a.mkr b.mkr", 1).get_integer("step") == 2);
}

BOOST_AUTO_TEST_CASE(diff_fails_if_one_run_has_more_levels) {
  record_script("a.mkr", "start ticks 5 start ticks 6");
  record_script("b.mkr", "start ticks 5");
  BOOST_TEST(run_json("diff a.mkr b.mkr", 1).get_string("difference") == "length");
}

BOOST_AUTO_TEST_CASE(diff_fails_if_a_level_is_missing_or_from_another_run) {
  record_script("a.mkr", "start ticks 5 start ticks 6");
  record_script("b.mkr", "start ticks 5 start ticks 6");
  run_command("mv b.watch-2.mkr a.watch-2.mkr");
  BOOST_TEST(run_json("diff a.mkr b.mkr", 3).has_output("a.watch-2.mkr"));
  BOOST_TEST(run_json("diff b.mkr a.mkr", 3).has_output("b.watch-2.mkr"));
}

BOOST_AUTO_TEST_CASE(a_later_run_replaces_all_finished_files_of_the_series) {
  record_script("a.mkr", "start ticks 5 start ticks 6 start ticks 7");
  record_script("a.mkr", "start ticks 4");
  BOOST_TEST(run_command("ls *.mkr").out == "a.mkr\n");
  record_script("b.mkr", "start ticks 4");
  BOOST_TEST(run_json("diff a.mkr b.mkr").get_integer("steps_shared") == 4);
}

BOOST_AUTO_TEST_CASE(a_later_run_backs_up_an_unfinished_level) {
  run_shell("MKA_RECORD=a.mkr lifetime-game start ticks 5 start ticks 6 kill");
  record_script("a.mkr", "start ticks 4");
  BOOST_TEST(run_json("info a.watch-2.kept-1.mkr", 3).get_integer("steps") == 6);
}

BOOST_AUTO_TEST_CASE(a_later_run_leaves_a_file_of_another_series) {
  record_script("a.mkr", "start ticks 5 start ticks 6");
  record_script("b.mkr", "start ticks 7");
  run_command("mv b.mkr a.watch-2.mkr");
  record_script("a.mkr", "start ticks 4");
  BOOST_TEST(count_steps("a.watch-2.mkr") == 7);
}

BOOST_AUTO_TEST_CASE(all_files_of_a_series_are_backed_up_together) {
  record_script("a.mkr", "start ticks 5 start ticks 6 start ticks 7");
  record_script("a.mkr", "invalid-start");
  BOOST_TEST(run_json("diff a.kept-1.mkr a.kept-1.mkr").get_integer("steps_shared") == 18);
}

BOOST_AUTO_TEST_CASE(a_running_process_reserves_the_names_of_its_finished_levels) {
  // In a level, between two levels, with overlapping watches, and after a child's exit.
  for (const std::string script : {"start ticks 5 start ticks 6 start ticks 7",
                                   "start ticks 5 start ticks 6 start ticks 7 finish",
                                   "static-start ticks 5 start ticks 6 start ticks 7 finish",
                                   "start ticks 5 start ticks 6 start ticks 7 fork"}) {
    run_command("rm -f *.mkr ready go; export MKA_RECORD=a.mkr; lifetime-game " + script +
                " create ready await go & lifetime-game await ready; sleep 0.05; "
                "lifetime-game start ticks 1 finish create go; wait");
    BOOST_TEST(run_json("diff a.mkr a.mkr").get_integer("steps_shared") == 18, script);
    BOOST_TEST(count_steps("a.watch-4.mkr") == 1, script);
  }
}

BOOST_AUTO_TEST_CASE(a_forked_child_does_not_reserve_the_names_of_its_parent) {
  record_script("a.mkr", "start ticks 5 start ticks 6 fork-until go exit 0 >/dev/null 2>&1");
  record_script("a.mkr", "start ticks 4 finish create go await child-ended");
  BOOST_TEST(run_command("ls *.mkr").out == "a.mkr\n");
}

BOOST_AUTO_TEST_CASE(the_descriptor_count_does_not_grow_with_the_level_count) {
  std::string script;
  for (int level = 0; level < 40; ++level) script += " start ticks 1";
  run_command("ulimit -n 32; MKA_RECORD=a.mkr lifetime-game" + script);
  BOOST_TEST(run_json("diff a.mkr a.mkr").get_integer("steps_shared") == 40);
}

BOOST_AUTO_TEST_CASE(no_command_passes_a_recording_whose_continuation_is_missing) {
  run_command("mkdir corpus corpus/whole");
  record_script("corpus/whole/a.mkr", "start ticks 5 add -5 start ticks 6");
  BOOST_TEST(
      run_command("lifetime-game mka replay corpus/whole/a.mkr").has_output("a.watch-2.mkr"));
  run_command("lifetime-game mka corpus verify corpus");
  run_command("cp corpus/whole/a.mkr corpus/z.mkr");
  for (const std::string command :
       {"corpus verify corpus", "corpus update corpus", "check corpus/z.mkr", "replay corpus/z.mkr",
        "bisect corpus/z.mkr"}) {
    const ProcessResult result = run_shell("lifetime-game mka " + command);
    BOOST_TEST(result.exit_code == 3, command << ": " << result.out << result.err);
    BOOST_TEST(result.has_output("z.watch-2.mkr"), command);
  }
  BOOST_TEST(
      run_command("lifetime-game mka replay corpus/z.mkr --to 2").has_output("z.watch-2.mkr"));
}

BOOST_AUTO_TEST_CASE(corpus_update_preserves_the_links_of_a_series) {
  run_command("mkdir corpus");
  // Only the second level differs from the driven game.
  record_script("corpus/a.mkr",
                "start ticks 5 add -5 start ticks 3 add 1 ticks 3 add -7 start ticks 2");
  BOOST_TEST(count_occurrences(run_command("lifetime-game mka corpus update corpus").out,
                               "updated") == 1U);
  run_command("lifetime-game mka corpus verify corpus");
  BOOST_TEST(run_json("diff corpus/a.mkr corpus/a.mkr").get_integer("steps_shared") == 13);
}

BOOST_AUTO_TEST_CASE(info_reports_the_watch_number_and_the_continuation) {
  record_script("a.mkr", "start ticks 5 start ticks 6 start ticks 7");
  BOOST_TEST(run_json("info a.mkr").get_integer("watch") == 1);
  BOOST_TEST(run_json("info a.watch-3.mkr").get_integer("watch") == 3);
  BOOST_TEST(run_json("info a.mkr").get_string("continuation") == "a.watch-2.mkr");
  run_command("rm a.watch-2.mkr");
  BOOST_TEST(run_mka("info a.mkr").has_output("a.watch-2.mkr, which is missing"));
  BOOST_TEST(run_mka("info a.watch-3.mkr").has_output("watch        unknown"));
}

BOOST_AUTO_TEST_CASE(diff_advises_bisect_if_the_watched_game_is_also_driven) {
  record_script("a.mkr", "start ticks 5 add -5 start ticks 6");
  record_script("b.mkr", "start ticks 5 add -5 start ticks 3 add 1 ticks 3");
  BOOST_TEST(run_shell("lifetime-game mka diff a.mkr b.mkr").has_output("bisect"));
  BOOST_TEST(run_shell("lifetime-game mka bisect b.watch-2.mkr").has_output("step 4"));
  BOOST_TEST(run_json("diff a.watch-2.mkr b.watch-2.mkr", 1).get_integer("watch") == 2);
}

BOOST_AUTO_TEST_CASE(a_game_that_moves_its_recording_away_gets_the_path_again) {
  run_command(
      "MKA_RECORD=a.mkr lifetime-game start ticks 5 finish create finished await moved start "
      "ticks 6 & lifetime-game await finished; mv a.mkr level1.mkr; touch moved; wait");
  BOOST_TEST(count_steps("level1.mkr") == 5);
  BOOST_TEST(count_steps("a.mkr") == 6);
}

BOOST_AUTO_TEST_CASE(eight_processes_write_eight_recordings) {
  run_command(
      "for n in 1 2 3 4 5 6 7 8; do MKA_RECORD=match.mkr lifetime-game start create ready$n await "
      "go ticks $n & done; for n in 1 2 3 4 5 6 7 8; do lifetime-game await ready$n; done; "
      "touch go; wait");
  std::multiset<std::int64_t> step_counts;
  for (const auto& entry : std::filesystem::directory_iterator(get_path(""))) {
    if (entry.path().extension() == ".mkr") step_counts.insert(count_steps(entry.path().string()));
  }
  BOOST_TEST(step_counts == (std::multiset<std::int64_t>{1, 2, 3, 4, 5, 6, 7, 8}));
}

BOOST_AUTO_TEST_CASE(a_recording_that_finished_during_this_process_is_not_replaced) {
  run_command(
      "export MKA_RECORD=a.mkr; lifetime-game create running await go start ticks 6 & "
      "lifetime-game await running; sleep 0.1; lifetime-game start ticks 5 finish create go; wait");
  BOOST_TEST(count_steps("a.mkr") == 5);
  BOOST_TEST(count_steps("a.watch-2.mkr") == 6);
}

BOOST_AUTO_TEST_CASE(recorders_delete_no_file_that_is_being_written) {
  const auto world = Ledger().create_rules()->create(1, {});
  std::vector<Recorder> recorders;
  while (recorders.size() < max_recording_backups + 3)
    recorders.emplace_back(get_path("a.mkr"), *world);
  BOOST_TEST(real_file_system().list_files(get_path("")).size() == recorders.size());
}

BOOST_AUTO_TEST_CASE(no_output_replaces_a_recording_that_is_being_written) {
  const auto world = Ledger().create_rules()->create(1, {});
  Recorder recorder(get_path("live.mkr"), *world);
  BOOST_TEST(
      run_json("run minimal --steps 1 --save live.mkr", 5).has_output("still being written"));
  recorder.finish();
  record_script("other.mkr", "start ticks 1");
  BOOST_TEST(run_mka("salvage other.mkr -o live.mkr").exit_code == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::series_test
