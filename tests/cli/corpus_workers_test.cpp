// The processes in which `corpus verify` runs its files.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mka/game.hpp>
#include <mka/replay/corpus.hpp>
#include <sstream>
#include <string>
#include <thread>

#include "cli/program.hpp"
#include "replay/ledger/ledger.hpp"

namespace corpus_workers_test {
namespace {

using mka::test::ProcessResult;

struct JobSystemFixture : mka::test::ProgramFixture {
  JobSystemFixture() {
    BOOST_REQUIRE(run_shell("mkdir c && hosted run jobs --steps 5 --record c/a.mkr").exit_code ==
                  0);
  }

  /// Writes `./tool`, a program with the same games that passes its command line to `run`.
  void write_tool() const {
    write_file("tool", "#!/bin/sh\nunset CALLS\nexec hosted \"$@\"\n");
    BOOST_REQUIRE(run_shell("chmod +x tool").exit_code == 0);
  }

  int count_log_lines(const std::string& expected) const {
    std::istringstream log(read_file("log"));
    int count = 0;
    for (std::string line; std::getline(log, line);) count += line == expected ? 1 : 0;
    return count;
  }
};

int step_pipe = -1;

/// Writes a byte to `step_pipe` before and after a long sleep in each step.
void define_hanging_ledger(mka::Game& game) {
  const auto hang_in_step = [](std::uint64_t /*step*/) -> std::int64_t {
    [[maybe_unused]] const auto size = write(step_pipe, "s", 1);
    std::this_thread::sleep_for(std::chrono::seconds(60));
    return write(step_pipe, "e", 1);
  };
  mka::test::Ledger{.extra_interest = hang_in_step}.define_game(game);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(corpus_workers, JobSystemFixture)

BOOST_AUTO_TEST_CASE(a_worker_has_the_threads_that_main_starts) {
  const ProcessResult result = run_shell("hosted corpus verify c --timeout 20 --json");
  BOOST_TEST(result.exit_code == 0, result.out);
  BOOST_TEST(result.get_integer("steps_checked") == 5);
  BOOST_TEST(result.err == "");
}

BOOST_AUTO_TEST_CASE(a_worker_gets_the_arguments_that_main_consumes) {
  run_shell("hosted --increment 3 run jobs --steps 5 --record c/a.mkr");
  BOOST_TEST(run_shell("hosted --increment 3 corpus verify c --timeout 20").exit_code == 0);
  BOOST_TEST(run_shell("hosted corpus verify c --timeout 20").exit_code == 1);
}

BOOST_AUTO_TEST_CASE(a_host_that_builds_its_arguments_starts_argv0_without_rerunning_main) {
  write_tool();
  for (const std::string command :
       {"corpus verify scratch --timeout 20", "audit scratch/a.mkr --trial recording"}) {
    const ProcessResult result = run_shell(
        "PROGRAM=./tool CALLS='run jobs --steps 2 --record scratch/a.mkr\n" + command + "' hosted");
    BOOST_TEST(result.exit_code == 0, result.out << result.err);
    BOOST_TEST(run_shell("test -f scratch/a.mkr").exit_code == 0, command);
  }
}

BOOST_AUTO_TEST_CASE(a_host_with_threads_and_no_worker_program_is_rejected) {
  for (const std::string program : {"mka", "hosted", "no-such-program"}) {
    const ProcessResult result = run_shell("PROGRAM=" + program +
                                           " CALLS='run jobs --steps 2 --record scratch/a.mkr\n"
                                           "corpus verify scratch --timeout 20' hosted");
    BOOST_TEST(result.exit_code == 2, program);
    BOOST_TEST(result.has_output("Pass as argv[0]"), program);
    BOOST_TEST(run_shell("test -f scratch/a.mkr").exit_code == 0, program);
  }
}

BOOST_AUTO_TEST_CASE(a_host_without_threads_or_a_worker_program_is_forked) {
  BOOST_REQUIRE(run_shell("mkdir d && hosted run input --steps 1 --record d/a.mkr").exit_code == 0);
  const ProcessResult result =
      run_shell("LOG=log NO_THREAD=1 PROGRAM=hosted CALLS='corpus verify d' hosted");
  BOOST_TEST(result.exit_code == 0, result.out << result.err);
  BOOST_TEST(count_log_lines("exit") == 1);
}

BOOST_AUTO_TEST_CASE(a_program_that_builds_its_arguments_fails_a_file_that_diverges) {
  write_tool();
  run_shell("hosted --increment 2 run jobs --steps 5 --record c/a.mkr");
  BOOST_TEST(run_shell("PROGRAM=./tool CALLS='corpus verify c --timeout 20' hosted").exit_code ==
             1);
}

BOOST_AUTO_TEST_CASE(a_program_that_changes_its_directory_has_its_threads_in_each_worker) {
  BOOST_TEST(run_shell("DATA=c hosted corpus verify . --timeout 20").exit_code == 0);
}

BOOST_AUTO_TEST_CASE(subcommands_relaunch_the_executable_regardless_of_argv0) {
  const auto run_as_mka = [&](const std::string& arguments) {
    return run_shell("bash -c 'exec -a mka hosted --increment 3 " + arguments + "'");
  };
  run_as_mka("run jobs --steps 5 --record c/a.mkr");
  BOOST_TEST(run_as_mka("corpus verify c --timeout 20").exit_code == 0);
  BOOST_TEST(run_as_mka("audit c/a.mkr --trial recording").exit_code == 0);
  BOOST_TEST(run_as_mka("bisect c/a.mkr --b \"hosted --increment 3\"").exit_code == 0);
  BOOST_TEST(run_as_mka("shrink c/a.mkr --trial rehash -o b.mkr").has_output("passes the audit"));
}

// Coverage tools write their data in an exit handler.
BOOST_AUTO_TEST_CASE(each_worker_runs_its_exit_handlers) {
  BOOST_TEST(run_shell("LOG=log hosted corpus verify c --threads 1,2,3").exit_code == 0);
  // Three workers, the probe of their command line, and the parent.
  BOOST_TEST(count_log_lines("exit") == 5);
}

BOOST_AUTO_TEST_CASE(a_worker_that_fails_at_exit_fails_its_file) {
  const ProcessResult result = run_shell("FAIL_AT_EXIT=1 hosted corpus verify c --json");
  BOOST_TEST(result.exit_code == 1);
  BOOST_TEST(result.get_string("runs/0/error/cause").contains("exit code 66"));
}

BOOST_AUTO_TEST_CASE(identical_files_are_replayed_once_and_each_is_reported) {
  run_shell(
      "mkdir c/frozen && cp c/a.mkr c/frozen && cp c/a.mkr c/z.mkr && "
      "hosted run jobs --steps 5 --seed 9 --record c/b.mkr");
  const ProcessResult result =
      run_shell("LOG=log hosted corpus verify c --threads 1,2 --jobs 1 --json");
  BOOST_TEST(result.exit_code == 0);
  BOOST_TEST(count_log_lines("step") == 2 * 2 * 5);
  BOOST_TEST(result.get_integer("files_checked") == 4);
  BOOST_TEST(!result.has_key("runs/2/identical_to"));
  BOOST_TEST(result.get_string("runs/5/path") == "c/frozen/a.mkr");
  BOOST_TEST(result.get_string("runs/5/identical_to") == "c/a.mkr");
  BOOST_TEST(result.get_integer("runs/5/threads") == 2);
}

BOOST_AUTO_TEST_CASE(each_identical_file_fails_under_its_own_name) {
  const ProcessResult result =
      run_shell("cp c/a.mkr c/b.mkr && hosted --increment 2 corpus verify c --json");
  BOOST_TEST(result.get_integer("failures") == 2);
  BOOST_TEST(result.get_string("runs/1/error/file") == "c/b.mkr");
}

BOOST_AUTO_TEST_CASE(a_frozen_file_that_is_only_read_does_not_pass_for_its_copy) {
  run_shell(
      "mkdir -p d/frozen && ledger run ledger --steps 5 --record d/z.mkr && cp d/z.mkr d/frozen");
  const ProcessResult result = run_shell("RULES=2 ledger corpus verify d --json");
  BOOST_TEST(result.get_string("runs/0/only_read") == "true");
  BOOST_TEST(result.get_string("runs/0/passed") == "true");
  BOOST_TEST(result.get_string("runs/1/passed") == "false");
}

// In these two, the pipe reaches its end only when the worker that inherited it has ended.
BOOST_AUTO_TEST_CASE(a_worker_ends_when_its_parent_is_killed) {
  const ProcessResult result = run_shell(
      "mkfifo steps; exec 3<>steps; { HANG=1 LOG=steps hosted corpus verify c 2>&1 & "
      "read line <&3; kill -KILL $!; } | timeout 60 cat");
  BOOST_TEST(result.exit_code == 0);
}

BOOST_AUTO_TEST_CASE(a_forked_worker_ends_when_its_parent_is_killed) {
  run_shell("mkdir d && ledger run ledger --steps 1 --record d/a.mkr");
  std::array<int, 2> ends{};
  BOOST_REQUIRE(pipe(ends.data()) == 0);
  step_pipe = ends[1];
  const pid_t parent = fork();
  if (parent == 0) {
    mka::verify_corpus(get_path("d"), {{{"ledger", "", define_hanging_ledger}}},
                       {.threads = {1}, .jobs = 1});
    std::_Exit(0);
  }
  close(ends[1]);
  char letter = 0;
  BOOST_TEST(::read(ends[0], &letter, 1) == 1);
  kill(parent, SIGKILL);
  waitpid(parent, nullptr, 0);
  BOOST_TEST(::read(ends[0], &letter, 1) == 0);
  close(ends[0]);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace corpus_workers_test
