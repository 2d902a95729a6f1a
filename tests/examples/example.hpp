#pragma once

#include <boost/test/unit_test.hpp>
#include <string>
#include <utility>

#include "cli/program.hpp"

namespace mka::test {

/// A fixture that runs the built example-NAME in a temporary directory.
class Example : public ProgramFixture {
 public:
  explicit Example(std::string name) : name_(std::move(name)) {}

  /// Runs the example with `--json`, and fails the test unless it exits with `expected_exit_code`.
  ProcessResult run_example(const std::string& arguments, int expected_exit_code = 0) const {
    ProcessResult result = run_shell("example-" + name_ + " " + arguments + " --json");
    BOOST_REQUIRE_MESSAGE(
        result.exit_code == expected_exit_code,
        arguments << " gave exit " << result.exit_code << ": " << result.out << result.err);
    return result;
  }
  ProcessResult run_game(const std::string& arguments) const {
    return run_example("run " + name_ + " " + arguments);
  }

  /// Writes the saves `first.mks`, after `half_step_count` steps, and `last.mks`.
  void expect_load_matches_uninterrupted_run(int half_step_count) const {
    const std::string steps = "--steps " + std::to_string(half_step_count);
    run_game(steps + " --save first.mks");
    BOOST_TEST(
        run_game(steps + " --load first.mks --save last.mks").get_string("fingerprint") ==
        run_game("--steps " + std::to_string(2 * half_step_count)).get_string("fingerprint"));
  }

  void expect_no_engine_symbols() const {
    const ProcessResult symbols =
        run_shell("nm --demangle \"$(command -v example-" + name_ + ")\"");
    BOOST_TEST(symbols.has_output("mka::AttachedBuilder::finish"));
    for (const char* const symbol : {"mka::World::", "mka::Rules::", "wabt::"})
      BOOST_TEST(!symbols.has_output(symbol), "it links " << symbol);
  }

 private:
  std::string name_;
};

}  // namespace mka::test
