
#include <boost/test/unit_test.hpp>
#include <csignal>
#include <format>

#include "cli/program.hpp"

namespace recording_test {

namespace {

using mka::test::ProcessResult;

struct RecordingFixture : mka::test::ProgramFixture {
  const std::string run_realm = "run realm --set size=4 --set step=month ";

  /// Records 10 steps of the ledger, with one deposit in step 6.
  ProcessResult record_deposit(std::int64_t amount) const {
    write_file(
        "c.jsonl",
        std::format(R"({{"step":6,"command":"deposit","fields":{{"account":1,"amount":{}}}}})",
                    amount));
    return run_shell(
        "ulimit -c 0; ledger run ledger --steps 10 --commands c.jsonl --record l.mkr --json");
  }

  void corrupt_byte(const std::string& name, std::size_t from_end) const {
    std::string bytes = read_file(name);
    bytes[bytes.size() - from_end] ^= 1;
    write_file(name, bytes);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(recordings, RecordingFixture)

BOOST_AUTO_TEST_CASE(games_lists_settings_and_stage_plans) {
  const ProcessResult games = run_json("games");
  BOOST_TEST(games.get_string("games/0/settings/0/name") == "pops");
  BOOST_TEST(games.get_string("games/0/stages") == R"([["growth"],["census","mood"],["tax"]])");
  BOOST_TEST(games.get_string("games/0/chains") == R"([["growth","census"]])");
}

BOOST_AUTO_TEST_CASE(cut_respects_max_mb_and_reports_omitted_data) {
  run_json("run scale --set pops=20000 --steps 40 --keyframes 2 --record big.mkr");
  const ProcessResult cut = run_json("cut big.mkr --max-mb 1 -o small.mkr");
  BOOST_TEST(read_file("big.mkr").size() > 1'000'000);
  BOOST_TEST(read_file("small.mkr").size() <= 1'000'000);
  BOOST_TEST(cut.get_string("steps_left_out") == "0");
  BOOST_TEST(cut.get_string("keyframes_left_out") != "0");
  run_json("replay small.mkr");
  run_json("cut big.mkr --max-mb 1 --keyframes 5 -o small.mkr", 2);
}

BOOST_AUTO_TEST_CASE(a_run_replays_on_other_threads_and_schedules) {
  for (const std::string& game : {run_realm, std::string("run scale --set pops=20000 ")}) {
    const ProcessResult run =
        run_json(game + "--steps 60 --threads 1 --keyframes 25 --record 王.mkr");
    const ProcessResult replay = run_json("replay 王.mkr --threads 3 --schedule 9");
    BOOST_TEST(replay.get_integer("steps_checked") == 60);
    BOOST_TEST(replay.get_string("fingerprint") == run.get_string("fingerprint"));
    BOOST_TEST(replay.get_string("date") == run.get_string("date"));
    BOOST_TEST(!read_file("王.mkr").contains(get_path("").string()));
  }
}

BOOST_AUTO_TEST_CASE(any_step_can_be_saved_and_resumed) {
  const ProcessResult intact = run_json(run_realm + "--steps 60 --keyframes 25 --record r.mkr");
  BOOST_TEST(run_json("replay r.mkr --to 33 --save 33.mks").get_integer("steps_checked") == 8);
  BOOST_TEST(run_json("replay r.mkr --to 33").get_integer("steps_checked") == 33);
  BOOST_TEST(run_json("replay r.mkr --from 30 --to 33").get_integer("steps_checked") == 3);
  BOOST_TEST(
      run_json("run realm --load 33.mks --steps 27 --record rest.mkr").get_string("fingerprint") ==
      intact.get_string("fingerprint"));
  BOOST_TEST(run_json("replay rest.mkr").get_integer("steps_checked") == 27);
  run_json("replay r.mkr --to 61", 2);
  run_json("replay rest.mkr --from 32", 2);
  run_json("replay r.mkr --from 9 --to 8", 2);
  run_json("run scale --load 33.mks", 4);
  run_json("run realm --load 33.mks --seed 2", 2);
}

BOOST_AUTO_TEST_CASE(an_injected_fault_fails_its_step_and_exactly_one_shard) {
  for (const int step : {1, 20, 21, 50}) {
    run_json(std::format(
        "run minimal --steps 50 --keyframes 10 --record r.mkr --poke {}:villages.grain:7:-3",
        step));
    BOOST_TEST(run_json("replay r.mkr", 1).get_integer("step") == step);
    int failures = 0;
    for (int shard = 1; shard <= 3; ++shard)
      failures += run_mka(std::format("replay r.mkr --shard {}/3", shard)).exit_code;
    BOOST_TEST(failures == 1);
  }
  for (const char* poke :
       {"0:pops.size:1:1", "6:pops.size:1:1", "1:pops.location:1:1", "1:pops.size:1000:1",
        "1:pops.height:1:1", "1:pops.size:1", "1:pops.size:1:x"}) {
    run_json(std::format("run scale --set pops=1000 --steps 5 --record new.mkr --poke {}", poke),
             2);
    BOOST_TEST(!has_file("new.mkr"));
  }
}

BOOST_AUTO_TEST_CASE(shards_cover_every_step_once) {
  run_json(run_realm + "--steps 47 --keyframes 10 --record r.mkr");
  std::int64_t steps = 0;
  for (int shard = 1; shard <= 7; ++shard) {
    steps += run_json(std::format("replay r.mkr --shard {}/7", shard)).get_integer("steps_checked");
  }
  BOOST_TEST(steps == 47);
  for (const char* invalid : {"0/2", "3/2", "1/0", "2"})
    run_json(std::format("replay r.mkr --shard {}", invalid), 2);
}

BOOST_AUTO_TEST_CASE(no_output_replaces_an_input) {
  run_json("run minimal --steps 3 --record r.mkr --save s.mks");
  write_file("c.jsonl", "");
  const std::string before = read_file("r.mkr") + read_file("s.mks");
  run_shell("ln -s r.mkr link.mkr");
  for (const char* arguments :
       {"run minimal --load s.mks --save ./s.mks", "run minimal --load s.mks --record s.mks",
        "run minimal --commands c.jsonl --record c.jsonl", "run minimal --save x --record x",
        "replay r.mkr --save link.mkr", "cut link.mkr -o r.mkr", "salvage r.mkr -o r.mkr"}) {
    run_json(arguments, 2);
  }
  BOOST_TEST((read_file("r.mkr") + read_file("s.mks") == before));
}

BOOST_AUTO_TEST_CASE(replay_rejects_files_that_are_not_recordings) {
  run_json("run minimal --steps 1 --save s.mks");
  write_file("empty.mkr", "");
  write_file("text.mkr", "Dear support, my game is broken.");
  run_json("replay missing.mkr", 5);
  BOOST_TEST(run_json("replay empty.mkr", 3).has_output("empty"));
  BOOST_TEST(run_json("replay text.mkr", 3).has_output("not an MKA recording"));
  BOOST_TEST(run_json("replay s.mks", 3).has_output("a save"));
}

BOOST_AUTO_TEST_CASE(exported_commands_reproduce_the_fingerprint) {
  const ProcessResult run = run_json(run_realm + "--steps 120 --record r.mkr");
  BOOST_TEST(run.get_integer("rejected") > 0);
  BOOST_TEST(run.get_integer("commands") > run.get_integer("rejected"));
  BOOST_TEST(run_mka("commands r.mkr >c.jsonl").exit_code == 0);
  BOOST_TEST(run_json(run_realm + "--steps 120 --commands c.jsonl").get_string("fingerprint") ==
             run.get_string("fingerprint"));
  BOOST_TEST(std::int64_t(run_json("commands r.mkr").get_size("commands")) ==
             run.get_integer("commands"));

  BOOST_TEST(
      run_shell("mka commands r.mkr | mka " + run_realm + "--steps 120 --commands /dev/stdin")
          .has_output(run.get_string("fingerprint")));
  run_json(run_realm + "--commands missing.jsonl", 5);
  write_file("none.jsonl", "");
  BOOST_TEST(run_json(run_realm + "--steps 120 --commands none.jsonl").get_integer("commands") ==
             0);
  BOOST_TEST(run_json(run_realm + "--steps 9 --commands c.jsonl")
                 .has_output("omitted, as the run covers"));
  write_file("bad.jsonl", "\n{\"step\":1,\"command\":\"set_tax\",\"fields\":{\"country\":7}}");
  BOOST_TEST(run_json(run_realm + "--commands bad.jsonl", 2)
                 .has_output("bad.jsonl: line 2: field 'country'"));
}

BOOST_AUTO_TEST_CASE(a_killed_recorder_preserves_every_complete_step) {
  const ProcessResult killed = run_shell(
      "mka run scale --set pops=5000 --steps 100000000 --keyframes 20 --record k.mkr & "
      "while kill -0 $! && ! [ -n \"$(find . -name k.mkr -size +400k)\" ]; do sleep 0.01; done; "
      "kill -9 $!; wait $!");
  BOOST_REQUIRE(killed.exit_code == 128 + SIGKILL);
  const ProcessResult replay = run_json("replay k.mkr", 3);
  BOOST_TEST(replay.has_output("unfinished"));
  BOOST_TEST(replay.get_integer("step") > 20);
  BOOST_TEST(replay.get_integer("steps_checked") == replay.get_integer("step"));
  BOOST_TEST(run_json("run scale --set pops=5000 --steps " + replay.get_string("step"))
                 .get_string("fingerprint") == replay.get_string("fingerprint"));
  BOOST_TEST(run_json("replay k.mkr --to 5").get_size("warnings") == 1U);
  run_json("replay k.mkr --to 99999999", 3);
  run_json("replay k.mkr --shard 1/2", 3);
  BOOST_TEST(run_json("info k.mkr", 3).get_string("ending") == "unfinished");
  BOOST_TEST(run_json("check k.mkr", 3).get_string("files/0/verdict") == "truncated");
  run_json("salvage k.mkr -o s.mkr");
  BOOST_TEST(run_json("replay s.mkr").get_string("fingerprint") ==
             replay.get_string("fingerprint"));
}

BOOST_AUTO_TEST_CASE(a_full_disk_exits_with_5_and_preserves_every_complete_step) {
  BOOST_TEST(run_shell("ulimit -f 40; mka run minimal --steps 5000 --record r.mkr").exit_code == 5);
  BOOST_TEST(run_json("replay r.mkr", 3).get_integer("steps_checked") > 50);
}

BOOST_AUTO_TEST_CASE(a_replay_reproduces_the_crash_that_ended_a_recording) {
  BOOST_TEST(record_deposit(667).exit_code == 128 + SIGABRT);
  BOOST_TEST(run_shell("ledger cut l.mkr --from 4 -o short.mkr").exit_code == 0);
  for (const char* file : {"l.mkr", "short.mkr"}) {
    const ProcessResult replay =
        run_shell(std::format("ulimit -c 0; ledger replay {} --json", file));
    BOOST_TEST(replay.exit_code == 128 + SIGABRT);
    BOOST_TEST(replay.get_integer("exit") == replay.exit_code);
    BOOST_TEST(replay.get_integer("step") == 5);
    BOOST_TEST(replay.get_string("unfinished_step/result") == "crashed");
  }
  BOOST_TEST(run_mka("commands l.mkr").has_output("\"amount\":667}}"));

  BOOST_TEST(record_deposit(666).exit_code == 1);
  const ProcessResult replay = run_shell("ledger replay l.mkr --json");
  BOOST_TEST(replay.exit_code == 3);
  BOOST_TEST(replay.get_integer("step") == 5);
  BOOST_TEST(replay.get_integer("unfinished_step/step") == 6);
  BOOST_TEST(replay.has_output("the vault is on fire"));
}

BOOST_AUTO_TEST_CASE(a_broken_invariant_is_exit_1_at_its_first_step) {
  const ProcessResult run = record_deposit(999'992);
  BOOST_TEST(run.exit_code == 1);
  BOOST_TEST(run.get_integer("invariant/step") == 9);
  BOOST_TEST(run.get_integer("step") == 10);
  const ProcessResult replay = run_shell("ledger replay l.mkr --json");
  BOOST_TEST(replay.exit_code == 1);
  BOOST_TEST(replay.get_integer("step") == 9);
  BOOST_TEST(replay.get_string("invariant/name") == "nobody_is_too_rich");
  BOOST_TEST(run_shell("ledger replay l.mkr --to 10 --save s.mks").exit_code == 1);
  BOOST_TEST(has_file("s.mks"));
}

BOOST_AUTO_TEST_CASE(a_different_build_is_rejected_or_diverges) {
  record_deposit(0);
  const ProcessResult older = run_shell("RULES=2 ledger replay l.mkr --json");
  BOOST_TEST(older.exit_code == 4);
  BOOST_TEST(older.get_integer("steps_checked") == 0);
  BOOST_TEST(older.has_output("rules version 1, not 2"));
  BOOST_TEST(run_json("replay l.mkr", 4).has_output("ledger"));
  const ProcessResult stricter = run_shell("ACCEPTS_ZERO=0 ledger replay l.mkr");
  BOOST_TEST(stricter.exit_code == 1);
  BOOST_TEST(stricter.has_output("was accepted when recorded, and rejected here"));
}

BOOST_AUTO_TEST_CASE(file_subcommands_work_without_the_game) {
  record_deposit(5);
  const ProcessResult info = run_json("info l.mkr");
  BOOST_TEST(info.get_string("game") == "ledger");
  BOOST_TEST(info.get_integer("steps") == 10);
  BOOST_TEST(info.get_integer("commands") == 1);
  BOOST_TEST(run_json("check l.mkr").get_string("files/0/verdict") == "ok");
  BOOST_TEST(run_json("cut l.mkr --to 4 -o part.mkr").get_integer("steps") == 4);
  corrupt_byte("l.mkr", 300);
  BOOST_TEST(run_json("check l.mkr", 3).get_string("files/0/verdict") == "damaged");
  BOOST_TEST(run_json("cut l.mkr -o part.mkr", 3).has_output("corrupt"));
  BOOST_TEST(run_json("salvage l.mkr -o s.mkr").has_output("to 10"));
  BOOST_TEST(run_shell("ledger replay s.mkr").exit_code == 0);
}

BOOST_AUTO_TEST_CASE(cut_preserves_a_divergence) {
  run_json("run minimal --steps 50 --keyframes 20 --record r.mkr --poke 30:villages.grain:7:1");
  BOOST_TEST(
      run_json("cut r.mkr --from 27 --keyframes 2 -o c.mkr").has_output("diverged at step 30"));
  BOOST_TEST(run_json("replay c.mkr", 1).get_integer("step") == 30);
  run_json("cut r.mkr --from 35 -o late.mkr", 1);
  BOOST_TEST(!has_file("late.mkr"));
  run_json("cut r.mkr --from 45 -o late.mkr");
}

BOOST_AUTO_TEST_CASE(trace_attributes_each_change_to_a_command_or_system) {
  record_deposit(100);
  const ProcessResult trace =
      run_shell("ledger trace l.mkr accounts.balance:1 --from 5 --to 6 --json");
  BOOST_REQUIRE(trace.get_size("changes") == 2U);
  BOOST_TEST(trace.get_string("changes/0/by") == "deposit");
  BOOST_TEST(trace.get_string("changes/0/role") == "command");
  BOOST_TEST(trace.get_string("changes/0/old") == "5");
  BOOST_TEST(trace.get_string("changes/0/new") == "105");
  BOOST_TEST(trace.get_string("changes/1/by") == "interest");
  BOOST_TEST(trace.get_string("changes/1/date") == "1600-01-07");
  BOOST_TEST(run_shell("ledger trace l.mkr accounts.balance:4").exit_code == 2);
}

BOOST_AUTO_TEST_CASE(the_profile_has_phases_stages_and_systems) {
  const ProcessResult run = run_json("run scale --set pops=5000 --steps 40 --profile");
  BOOST_TEST(run.get_size("profile/phases") == 6U);
  BOOST_TEST(run.get_string("profile/run/2/name") == "steps");
  BOOST_TEST(std::stod(run.get_string("profile/run/2/seconds")) >=
             std::stod(run.get_string("profile/phases/2/seconds")));
  BOOST_TEST(std::stod(run.get_string("profile/stages/0/preparing/seconds")) > 0);
  BOOST_TEST(run.get_string("profile/stages/1/systems/1/name") == "mood");
  BOOST_TEST(std::stod(run.get_string("profile/stages/0/systems/0/seconds")) > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace recording_test
