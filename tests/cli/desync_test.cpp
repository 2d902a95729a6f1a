#include <boost/test/unit_test.hpp>
#include <string>
#include <vector>

#include "program.hpp"

namespace desync_test {

using mka::test::ProcessResult;

namespace {

struct DesyncFixture : mka::test::ProgramFixture {
  void record_fault(const std::string& fault, int steps = 40) const {
    const ProcessResult result = run_mka("run faults --set fault=" + fault + " --steps " +
                                         std::to_string(steps) + " --record game.mkr");
    BOOST_REQUIRE_MESSAGE(has_file("game.mkr"), result.err);
  }

  void record_poke(const std::string& name = "poked.mkr") const {
    run_json("run scale --set pops=40000 --steps 12 --poke 7:pops.size:20000:-5 --record " + name);
  }

  /// AddressSanitizer fills new memory and quarantines freed memory, which would mask two faults.
  ProcessResult run_with_unsanitized_heap(const std::string& line) const {
    return run_shell(
        "ASAN_OPTIONS=$ASAN_OPTIONS:max_malloc_fill_size=0:quarantine_size_mb=0:"
        "thread_local_quarantine_size_kb=0 " +
        line);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(desync, DesyncFixture)

BOOST_AUTO_TEST_CASE(demo_locates_its_injected_fault_and_removes_its_files) {
  const ProcessResult result =
      run_shell("mkdir tmp && TMPDIR=tmp mka demo --set pops=40000 --steps 9 && rmdir tmp");
  BOOST_TEST(result.exit_code == 0);
  BOOST_TEST(result.has_output("Diverged at step 6 (1444-11-17) in pops.size"));
  BOOST_TEST(result.has_output("Those are rows that we changed"));
}

BOOST_AUTO_TEST_CASE(bisect_proves_the_cell_and_names_no_system) {
  record_poke();
  const ProcessResult result = run_json("bisect poked.mkr --html page.html", 1);
  BOOST_TEST(result.get_string("diverged") == "true");
  BOOST_TEST(result.get_integer("step") == 7);
  BOOST_TEST(result.get_string("table") + "." + result.get_string("column") == "pops.size");
  BOOST_TEST(result.get_integer("chunk") == 1);
  BOOST_TEST(result.get_integer("first_row") == 16'384);
  BOOST_TEST(result.get_integer("last_row") == 32'767);
  BOOST_TEST(result.get_integer("row") == 20'000);
  BOOST_TEST(result.get_string("entity") == "20000v1");
  BOOST_TEST(result.get_integer("recorded") - result.get_integer("replayed") == -5);
  BOOST_TEST(!result.has_key("system"));
  BOOST_TEST(!result.has_key("cause"));
  BOOST_TEST(result.get_string("outside_write/column") == "pops.size");
  for (const char* fragment : {"Diverged at step 7", "Chunks that differ", "How it spreads",
                               "changed from outside the rules"}) {
    BOOST_TEST(read_file("page.html").contains(fragment), fragment);
  }
}

BOOST_AUTO_TEST_CASE(truncated_recordings_fail_and_inputs_are_never_overwritten) {
  record_fault("none");
  BOOST_TEST(run_json("bisect game.mkr").get_string("diverged") == "false");
  const std::string intact = read_file("game.mkr");
  write_file("cut.mkr", intact.substr(0, intact.size() - 100));
  for (const char* line : {"bisect cut.mkr", "bisect cut.mkr --a mka",
                           "audit cut.mkr --trial locale", "diff cut.mkr cut.mkr"})
    run_json(line, 3);
  for (const char* line : {"bisect game.mkr --html game.mkr", "audit game.mkr --html ./game.mkr",
                           "shrink game.mkr -o game.mkr", "audit game.mkr --trial nothing",
                           "bisect game.mkr --a ' '", "diff game.mkr"})
    run_json(line, 2);
  BOOST_TEST((read_file("game.mkr") == intact));
}

BOOST_AUTO_TEST_CASE(bisect_of_two_processes_reports_the_divergent_system) {
  record_fault("wall_clock");
  const ProcessResult result = run_json("bisect game.mkr --b 'env LANG=C mka'", 1);
  BOOST_TEST(result.get_string("system") == "omens");
  BOOST_TEST(result.get_string("column") == "omen");
  BOOST_TEST(result.get_integer("recorded") != result.get_integer("replayed"));
}

BOOST_AUTO_TEST_CASE(worker_exit_timeout_and_protocol_errors_are_reported) {
  record_fault("none");
  BOOST_TEST(run_json("bisect game.mkr --a 'exit 7;'", 5)
                 .has_output("side 'a' died while starting with exit code 7"));
  BOOST_TEST(run_json("bisect game.mkr --a 'sleep 600;' --timeout 1", 5)
                 .has_output("side 'a' hung while starting"));
  BOOST_TEST(
      run_json("bisect game.mkr --b 'echo welcome; mka'", 2).has_output("not from an mka program"));
}

BOOST_AUTO_TEST_CASE(the_failure_of_a_format_2_worker_is_reported_with_its_cause) {
  record_fault("none");
  // The handshake, and a `Failure` message that has only a cause.
  write_file("worker.sh", R"(printf '\211MKSIDE\r\n2'
printf '\64\0\0\0\14\0\0\0\10\0\14\0\10\0\4\0\10\0\0\0\20\0\0\0\31\0\0\0'
printf '\10\0\10\0\0\0\4\0\10\0\0\0\4\0\0\0\4\0\0\0boom\0\0\0\0'
cat >/dev/null
)");
  BOOST_TEST(run_json("bisect game.mkr --a 'sh worker.sh'", 1).has_output("side 'a': boom"));
}

BOOST_AUTO_TEST_CASE(the_audit_finds_each_fault_with_its_column_writer_and_trial) {
  struct Case {
    std::string fault, column, writer, trial;
  };
  for (const auto& [fault, column, writer, trial] :
       std::vector<Case>{{"tooltip", "price", "tooltip", "queries"},
                         {"unmarked_write", "walls", "masons", "rehash"},
                         {"unsaved_cache", "toll", "tolls", "reload"},
                         {"load_hook", "supply", "refresh_supply", "reload"},
                         {"shared_scratch", "distance", "routes", "threads"},
                         {"float_order", "index", "price_index", "schedule"},
                         {"uninitialised", "levy", "muster", "new_process"},
                         {"global_counter", "charter", "charters", "second_game"},
                         {"pointer_order", "rank", "auction", "new_process"},
                         {"wall_clock", "omen", "omens", "new_process"},
                         {"wall_seconds", "omen", "omens", "new_process"},
                         {"locale", "wage", "wages", "locale"},
                         {"start_cache", "rent", "rents", "new_game"}}) {
    BOOST_TEST_INFO_SCOPE(fault);
    record_fault(fault);
    const ProcessResult result = run_with_unsanitized_heap("mka audit game.mkr --json");
    BOOST_TEST(result.exit_code == 1);
    BOOST_TEST(result.get_string("cause") == trial);
    BOOST_TEST(result.get_string("column") == column);
    BOOST_TEST(result.get_string("system") == writer);
    BOOST_TEST(
        run_with_unsanitized_heap(result.get_string("reproduce") + " --json").get_string("cause") ==
        trial);
  }
}

BOOST_AUTO_TEST_CASE(audit_reports_no_false_positive) {
  for (const std::string game : {"faults", "faults --set fault=guilds", "scale --set pops=20000",
                                 "realm --set size=4 --set step=month"}) {
    run_json("run " + game + " --steps 40 --record game.mkr");
    BOOST_TEST(run_json("audit game.mkr").get_size("trials") == 19U);
  }
}

BOOST_AUTO_TEST_CASE(audit_attributes_an_injected_fault_to_no_system) {
  record_poke();
  const ProcessResult result = run_json("audit poked.mkr", 1);
  BOOST_TEST(result.get_string("cause") == "recording");
  BOOST_TEST(result.get_integer("row") == 20'000);
  BOOST_TEST(!result.has_key("system"));
}

BOOST_AUTO_TEST_CASE(a_load_hook_that_modifies_state_is_a_divergence_not_corruption) {
  run_json("run faults --set fault=load_hook --steps 20 --keyframes 10 --record game.mkr");
  run_json("cut game.mkr --from 10 -o late.mkr");
  for (const std::string subcommand : {"bisect", "audit"}) {
    const ProcessResult result = run_json(subcommand + " late.mkr", 1);
    BOOST_TEST(result.get_integer("step") == 10);
    BOOST_TEST(result.get_string("system") == "refresh_supply");
  }
  BOOST_TEST(run_json("replay late.mkr", 1).has_output("changed its state while loading"));
}

BOOST_AUTO_TEST_CASE(a_nondeterministic_initial_state_is_detected_although_every_step_replays) {
  record_fault("unseeded_start");
  run_json("replay game.mkr");
  for (const char* line :
       {"bisect game.mkr --html page.html", "bisect game.mkr --b mka", "audit game.mkr"}) {
    BOOST_TEST_INFO_SCOPE(line);
    const ProcessResult result = run_json(line, 1);
    BOOST_TEST(result.get_integer("step") == 0);
    BOOST_TEST(result.get_string("phase") == "start");
    BOOST_TEST(result.get_string("column") == "land");
    BOOST_TEST(result.get_integer("recorded") != result.get_integer("replayed"));
    BOOST_TEST(result.get_size("candidates") == 1U);
    BOOST_TEST(result.get_string("candidates/0/name") == "survey");
  }
  BOOST_TEST(run_json("audit game.mkr --trial new_game", 1).get_string("system") == "survey");
  BOOST_TEST(run_json("shrink game.mkr -o small.mkr").get_string("symptom") ==
             "fails the trial 'new_game'");

  // A cut that starts later is not compared with the seed's initial state.
  run_json("cut game.mkr --from 10 -o late.mkr");
  for (const char* line : {"bisect late.mkr", "bisect late.mkr --b mka", "audit late.mkr"})
    run_json(line);
}

BOOST_AUTO_TEST_CASE(a_broken_invariant_shrinks_to_its_three_commands) {
  record_fault("bad_debt", 400);
  const ProcessResult result = run_json("shrink game.mkr -o small.mkr");
  BOOST_TEST(result.get_integer("commands_before") > 20);
  BOOST_TEST(result.get_integer("commands") == 3);
  BOOST_TEST(result.get_integer("steps") == 1);
  BOOST_TEST(run_json("replay small.mkr", 1).get_string("invariant/name") == "no_negative_debt");
}

BOOST_AUTO_TEST_CASE(a_crash_shrinks_to_a_recording_that_still_crashes) {
  record_fault("crash", 400);
  const ProcessResult result = run_json("shrink game.mkr -o small.mkr");
  BOOST_TEST(result.get_integer("commands") == 3);
  BOOST_TEST(result.get_integer("steps") == 1);
  BOOST_TEST(run_mka("replay small.mkr").has_output("crashes here too"));
}

BOOST_AUTO_TEST_CASE(shrink_accepts_a_failed_audit_and_rejects_a_passing_recording) {
  record_fault("locale");
  const ProcessResult result = run_json("shrink game.mkr -o small.mkr");
  BOOST_TEST(result.get_integer("commands") == 0);
  BOOST_TEST(result.get_integer("steps") == 1);
  BOOST_TEST(run_json("audit small.mkr", 1).get_string("cause") == "locale");
  record_fault("none");
  run_json("shrink game.mkr -o none.mkr", 2);
  BOOST_TEST(!has_file("none.mkr"));
}

BOOST_AUTO_TEST_CASE(diff_distinguishes_different_commands_from_different_results) {
  const std::string run = "run scale --set pops=40000 --steps 12 ";
  record_poke();
  run_json(run + "--record a.mkr");
  run_json(run + "--record b.mkr --threads 1");
  write_file("tax.jsonl",
             R"({"step":4,"player":1,"command":"set_tax","fields":{"country":7,"rate":120}})");
  run_json(run + "--record taxed.mkr --commands tax.jsonl");
  run_json(run + "--record seeded.mkr --seed 9");

  BOOST_TEST(run_json("diff a.mkr b.mkr").get_string("identical") == "true");
  const ProcessResult poked = run_json("diff a.mkr poked.mkr b.mkr", 1);
  BOOST_TEST(poked.get_string("difference") == "results");
  BOOST_TEST(poked.get_integer("step") == 7);
  BOOST_TEST(poked.get_string("odd_ones/0") == "poked.mkr");
  BOOST_TEST(poked.get_string("column") == "size");
  const ProcessResult taxed = run_json("diff a.mkr taxed.mkr", 1);
  BOOST_TEST(taxed.get_string("difference") == "commands");
  BOOST_TEST(taxed.get_integer("step") == 4);
  BOOST_TEST(run_json("diff a.mkr seeded.mkr", 1).has_output("have different seeds"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace desync_test
