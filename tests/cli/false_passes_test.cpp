// Inputs that must fail verification, and failures that must still produce a report.

#include <boost/test/unit_test.hpp>
#include <csignal>
#include <format>
#include <fstream>
#include <mka/replay/corpus.hpp>
#include <sstream>

#include "cli/build_features.hpp"
#include "cli/program.hpp"

namespace false_passes_test {

namespace {

using mka::test::ProcessResult;

struct LedgerFixture : mka::test::ProgramFixture {
  LedgerFixture() {
    BOOST_REQUIRE(
        run_shell("mkdir c && ledger run ledger --steps 12 --keyframes 4 --record c/a.mkr && "
                  "ledger run ledger --steps 5 --record c/b.mkr --save c/c.mks")
            .exit_code == 0);
  }

  ProcessResult run_ledger(const std::string& arguments, const std::string& build = {}) const {
    return run_shell("ulimit -c 0; " + build + " ledger " + arguments + " --json");
  }
};

/// Returns the script that the CI guide passes to `git bisect run`.
std::string read_git_bisect_script() {
  std::ostringstream guide;
  guide << std::ifstream(MKA_SOURCE_DIR "/docs/ci.md").rdbuf();
  const std::string text = guide.str();
  const std::size_t first = text.find('\'', text.find("git bisect run sh -c")) + 1;
  std::string script = text.substr(first, text.find('\'', first) - first);
  return script.replace(script.find("/tmp/campaign.mkr"), 17, "c/a.mkr");
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(false_passes, LedgerFixture)

BOOST_AUTO_TEST_CASE(a_parent_directory_named_frozen_does_not_freeze_the_corpus) {
  run_shell("mkdir Frozen frozen && cp -r c Frozen && cp -r c frozen");
  for (const char* directory : {"Frozen/c", "frozen/c", "\"$PWD/Frozen/c/\"", "Frozen"}) {
    BOOST_TEST(run_ledger(std::string("corpus verify ") + directory, "RULES=2").exit_code == 4,
               directory);
  }
  BOOST_TEST(run_ledger("corpus update Frozen/c", "RULES=2").get_string("files/0/result") ==
             "updated");
  BOOST_TEST(run_ledger("corpus verify Frozen/c", "RULES=2").get_integer("steps_checked") == 17);
}

BOOST_AUTO_TEST_CASE(a_crash_or_a_hang_fails_its_file_and_the_others_still_run) {
  for (const std::string fault : {"abort", "exit", "hang"}) {
    BOOST_TEST_INFO_SCOPE(fault);
    BOOST_REQUIRE(run_ledger("corpus verify c --junit j.xml").exit_code == 0);
    const ProcessResult result =
        run_ledger("corpus verify c --jobs 1 --timeout 1 --junit j.xml", "FAULT=" + fault);
    BOOST_TEST(result.exit_code == 1);
    BOOST_TEST(result.get_integer("failures") == 1);
    BOOST_TEST(result.get_integer("steps_checked") == 5);
    BOOST_TEST(result.get_string("runs/0/error/file") == "c/a.mkr");
    BOOST_TEST(result.has_output(fault == "hang" ? "no progress for 1 s after step 7" : "crashed"));
    BOOST_TEST(read_file("j.xml").contains(R"(tests="3" failures="1")"));
  }
}

BOOST_AUTO_TEST_CASE(a_crash_of_a_spawned_worker_fails_only_its_file) {
  const std::string program = mka::Path(MKA_PROGRAM).replace_filename("ledger").string();
  for (const std::string fault : {"abort", "hang"}) {
    const auto runs = mka::verify_corpus(
        get_path("c"), {},
        {.jobs = 1,
         .timeout = std::chrono::seconds(1),
         .worker_command = {"sh", "-c", R"(ulimit -c 0; exec env "$@")", "sh", "FAULT=" + fault,
                            program, "corpus", "verify", get_path("c").string()}});
    BOOST_REQUIRE(runs.size() == 3U);
    BOOST_TEST(runs[0].check.failure.has_value());
    BOOST_TEST(!runs[1].check.failure.has_value());
    BOOST_TEST(!runs[2].check.failure.has_value());
    BOOST_TEST(runs[1].check.steps == 5U);
  }
}

BOOST_AUTO_TEST_CASE(an_aborted_run_writes_a_failing_junit_report) {
  for (const std::string invalid_arguments : {"missing", "c --threads x"}) {
    BOOST_REQUIRE(run_ledger("corpus verify c --junit j.xml").exit_code == 0);
    BOOST_TEST(run_ledger("corpus verify --junit j.xml " + invalid_arguments).exit_code != 0);
    BOOST_TEST(read_file("j.xml").contains("did not finish"));
  }
}

BOOST_AUTO_TEST_CASE(every_subcommand_fails_on_a_corrupt_keyframe) {
  std::string bytes = read_file("c/a.mkr");
  const std::size_t second = bytes.find("MKSAV", bytes.find("MKSAV") + 1);
  bytes[second + 40] ^= 1;
  write_file("x.mkr", bytes);
  for (const char* command : {"diff c/a.mkr", "info", "commands", "audit", "bisect", "replay",
                              "bisect --b ledger", "check"}) {
    const ProcessResult result = run_shell(std::format("ledger {} x.mkr", command));
    BOOST_TEST(result.exit_code == 3, command);
    BOOST_TEST(result.has_output("keyframe at step 4"), command);
  }
  // No result for the intact steps may be printed before the error.
  const ProcessResult diff = run_shell("ledger diff c/a.mkr x.mkr");
  BOOST_TEST(diff.out == "");
  BOOST_TEST(run_shell("ledger diff c/a.mkr c/a.mkr").out != "");
}

BOOST_AUTO_TEST_CASE(no_check_passes_a_recording_without_steps) {
  run_shell("ledger run ledger --steps 0 --record x.mkr");
  for (const char* command : {"replay", "replay --to 0", "bisect", "bisect --b ledger", "audit"}) {
    const ProcessResult result = run_ledger(std::format("{} x.mkr", command));
    BOOST_TEST(result.exit_code == 3, command);
    BOOST_TEST(result.has_output("no steps"), command);
  }
  for (const char* command : {"info", "commands", "diff x.mkr", "replay --save s.mks"}) {
    BOOST_TEST(run_ledger(std::format("{} x.mkr", command)).exit_code == 0, command);
  }
}

BOOST_AUTO_TEST_CASE(subcommands_replay_identically_when_an_invariant_fills_a_cache) {
  const std::string build = "FAULT=cache";
  for (const char* command :
       {"replay c/a.mkr", "bisect c/a.mkr", "trace c/a.mkr accounts.balance:0"}) {
    const ProcessResult result = run_ledger(command, build);
    BOOST_TEST(result.exit_code == 1, command);
    BOOST_TEST(result.get_string("diverged") == "true", command);
  }
  BOOST_TEST(run_ledger("bisect c/a.mkr", build).get_integer("step") == 8);
  run_shell("ledger cut c/a.mkr --keyframes 0 -o bare.mkr");
  BOOST_TEST(
      run_ledger("cut bare.mkr --keyframes 11 -o x.mkr", build).has_output("diverged at step 8"));
  run_ledger("run ledger --steps 12 --keyframes 0 --record own.mkr", build);
  for (const char* command :
       {"replay own.mkr", "replay own.mkr --from 10", "bisect own.mkr",
        "trace own.mkr accounts.balance:0", "cut own.mkr --from 9 -o x.mkr"}) {
    BOOST_TEST(run_ledger(command, build).exit_code == 0, command);
  }
}

BOOST_AUTO_TEST_CASE(the_git_bisect_script_returns_1_only_for_a_divergence_or_crash) {
  write_file("recipe.sh", read_git_bisect_script());
  const auto run_bisect_script = [&](const std::string& build) {
    return run_shell("ulimit -c 0; export PATH=\"$PWD/tools:$PATH\"; " + build + " sh recipe.sh")
        .exit_code;
  };
  run_shell(
      "mkdir tools build; printf '#!/bin/sh\\nexit ${BROKEN:-0}' >tools/cmake; chmod +x tools/*");
  BOOST_TEST(run_bisect_script("") == 255);
  run_shell("touch build/conquest");
  BOOST_TEST(run_bisect_script("") == 255);
  run_shell("ln -sf \"$(command -v ledger)\" build/conquest");
  BOOST_TEST(run_bisect_script("") == 0);
  BOOST_TEST(run_bisect_script("BONUS_FROM=3") == 1);
  BOOST_TEST(run_bisect_script("FAULT=abort") == 1);
  BOOST_TEST(run_bisect_script("RULES=2") == 125);
  BOOST_TEST(run_bisect_script("BROKEN=1") == 125);
}

BOOST_AUTO_TEST_CASE(a_stack_overflow_or_a_bus_error_still_prints_the_json) {
  run_ledger("run ledger --steps 12 --record x.mkr", "FAULT=abort");
  for (const auto& [fault, signal] : {std::pair{"overflow", SIGSEGV}, {"bus", SIGBUS}}) {
    const ProcessResult result = run_ledger("replay x.mkr", std::format("FAULT={}", fault));
    // A sanitizer keeps its own handlers.
    if (mka::test::is_sanitized && result.has_output("Sanitizer")) continue;
    BOOST_TEST(result.exit_code == 128 + signal, fault);
    BOOST_TEST(result.get_integer("exit") == result.exit_code, fault);
    BOOST_TEST(result.get_string("unfinished_step/result") == "crashed");
  }
}

BOOST_AUTO_TEST_CASE(arguments_are_passed_verbatim) {
  run_shell("cp c/c.mks old");
  for (const std::string name : {"[old]", "[old,old]", "[]", "{}", "%%", "++", "[[oo]]"}) {
    BOOST_TEST(run_ledger("check '" + name + "'").exit_code == 5, name);
    BOOST_TEST(run_ledger("run ledger --steps 1 --save '" + name + "'").exit_code == 0);
    BOOST_TEST(run_ledger("check '" + name + "'").get_string("files/0/path") == name);
  }
}

BOOST_AUTO_TEST_CASE(a_save_comes_from_the_diverging_step_or_from_a_keyframe_without_the_game) {
  const ProcessResult diverged =
      run_ledger("replay c/a.mkr --to 6 --save mine.mks", "BONUS_FROM=6");
  BOOST_TEST(diverged.exit_code == 1);
  BOOST_TEST(diverged.get_integer("save_step") == 6);
  BOOST_TEST(diverged.get_string("save_fingerprint") !=
             diverged.get_string("recorded_fingerprint"));

  const ProcessResult old = run_ledger("replay c/a.mkr --to 8 --save old.mks", "RULES=2");
  BOOST_TEST(old.exit_code == 0);
  BOOST_TEST(old.get_integer("steps_checked") == 0);
  BOOST_TEST(old.get_string("save_fingerprint") ==
             run_ledger("run ledger --steps 8").get_string("fingerprint"));
  BOOST_TEST(run_ledger("run ledger --load old.mks --steps 1", "RULES=2").exit_code == 0);
  const ProcessResult between = run_ledger("replay c/a.mkr --to 9 --save x.mks", "RULES=2");
  BOOST_TEST(between.exit_code == 4);
  BOOST_TEST(between.has_output("--to 8"));
  BOOST_TEST(!has_file("x.mks"));

  const ProcessResult content = run_ledger("replay c/a.mkr", "CONTENT=8");
  BOOST_TEST(content.has_output("the content that it was made with"));
  BOOST_TEST(!content.has_output("the build"));
}

BOOST_AUTO_TEST_CASE(a_game_that_cannot_load_is_replayed_from_its_initial_state) {
  BOOST_REQUIRE(
      run_shell(
          "mkdir p; ledger run purse --steps 12 --keyframes 4 --record p/a.mkr --save p/b.mks")
          .exit_code == 0);
  const ProcessResult corpus = run_ledger("corpus verify p");
  BOOST_TEST(corpus.exit_code == 0);
  BOOST_TEST(corpus.get_integer("steps_checked") == 12);
  BOOST_TEST(corpus.get_string("runs/1/not_loaded") == "true");
  BOOST_TEST(run_ledger("replay p/a.mkr --from 9").get_integer("steps_checked") == 3);
  BOOST_TEST(run_ledger("replay p/a.mkr --shard 1/2").get_integer("steps_checked") +
                 run_ledger("replay p/a.mkr --shard 2/2").get_integer("steps_checked") ==
             12);
  BOOST_TEST(run_ledger("trace p/a.mkr coins.value:0 --from 9").get_size("changes") == 3U);
  BOOST_TEST(run_ledger("replay p/a.mkr --to 9 --save x.mks").get_integer("save_step") == 9);
  const ProcessResult late = run_ledger("cut p/a.mkr --from 4 -o x.mkr");
  BOOST_TEST(late.exit_code != 0);
  BOOST_TEST(late.has_output("restorable"));
  BOOST_TEST(!has_file("x.mkr"));
  BOOST_TEST(run_shell("ledger cut p/a.mkr --to 6 -o x.mkr && ledger replay x.mkr").exit_code == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace false_passes_test
