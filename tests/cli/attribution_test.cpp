// The subcommands report a divergence source as proven only if it is the injected fault.

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <format>
#include <fstream>
#include <string>

#include "planted/planted_game.hpp"
#include "program.hpp"

namespace mka::test::cli_attribution_test {
namespace {

struct InjectedFaultFixture : ProgramFixture {
  /// Runs `command` in a shell, and requires `expected_exit`.
  ProcessResult run_command(const std::string& command, int expected_exit = 0) const {
    ProcessResult result = run_shell(command);
    BOOST_REQUIRE_MESSAGE(result.exit_code == expected_exit, command << " exited with "
                                                                     << result.exit_code << ": "
                                                                     << result.out << result.err);
    return result;
  }

  void record_treasuries() const {
    run_command("planted run treasury --steps 5 --record reference.mkr");
    run_command("PLANTED_FAULT=1 planted run treasury --steps 5 --record faulty.mkr");
  }
};

/// The number of the first line of the planted program that contains `text`, or 0.
int find_source_line(const std::string& text) {
  std::ifstream source(MKA_SOURCE_DIR "/tests/planted/main.cpp");
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.contains(text)) return number;
  }
  return 0;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(attribution, InjectedFaultFixture)

BOOST_AUTO_TEST_CASE(a_transient_difference_is_not_reported_as_the_divergence_source) {
  record_treasuries();
  for (const std::string command :
       {"planted bisect faulty.mkr --no-cause", "mka diff reference.mkr faulty.mkr",
        "planted bisect faulty.mkr --a 'env PLANTED_FAULT=1 planted'"}) {
    BOOST_TEST_CONTEXT(command) {
      const ProcessResult report = run_command(command + " --json", 1);
      BOOST_TEST(report.get_string("column") == "gold");
      BOOST_TEST(report.get_string("system") == "pay");
    }
  }
}

BOOST_AUTO_TEST_CASE(compare_reports_only_the_injected_fault) {
  for (std::uint32_t seed = 0; seed < 24; ++seed) {
    const planted::Plan plan(seed, true);
    const ProcessResult report = run_json(
        std::format("compare 'planted watch {0} reference' 'planted watch {0} faulty'", seed), 1);
    const bool is_provable = plan.marks_tick_start || plan.fault_routine.value_or(0) > 0;
    BOOST_TEST_CONTEXT("seed " << seed) {
      BOOST_TEST("world." + report.get_string("column") == plan.get_column_name());
      BOOST_TEST(report.has_key("stray_write_possible") == !is_provable);
      BOOST_TEST(report.has_key("system") == (is_provable && plan.fault_routine.has_value()));
      if (!is_provable) {
        BOOST_TEST(report.get_string("candidates/0/name") == plan.routines[0]);
      } else if (plan.fault_routine) {
        BOOST_TEST(report.get_string("system") == plan.routines[*plan.fault_routine]);
      } else {
        BOOST_TEST(report.get_string("outside_write/run") == "b");
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(audit_attributes_a_write_to_the_bot_and_not_to_the_next_part) {
  record_treasuries();
  const ProcessResult report =
      run_command("PLANTED_BOT=1 planted audit reference.mkr --trial bots --json", 1);
  BOOST_TEST(report.get_string("system") == "adviser");
}

BOOST_AUTO_TEST_CASE(bisect_fails_when_both_builds_diverge_from_the_recording) {
  record_treasuries();
  const ProcessResult report = run_command("planted bisect faulty.mkr --b planted --json", 1);
  BOOST_TEST(report.get_string("diverged") == "true");
  BOOST_TEST(report.get_integer("step") == 3);
  BOOST_TEST(run_command("planted bisect faulty.mkr --b planted", 1).has_output("both diverge"));
  run_command("planted bisect reference.mkr --b planted");
}

BOOST_AUTO_TEST_CASE(debug_finds_the_line_of_the_write) {
  run_command("planted run mills --steps 3 --record game.mkr");
  const ProcessResult report =
      run_command("planted debug game.mkr mills.flour:2 --at 2 --batch --json");
  BOOST_TEST(report.get_string("system") == "grind");
  const std::string source = report.get_string("source");
  BOOST_TEST(source.contains("main.cpp:"));
  BOOST_TEST(std::stoi(source.substr(source.rfind(':') + 1)) == find_source_line("cell += 3"));
  BOOST_TEST(report.get_string("old") + " " + report.get_string("new") == "3 6");
  BOOST_TEST(report.get_string("inputs/flour") == "3");
  run_command("planted debug game.mkr mills.flour:1 --at 2 --batch", 2);
  // The frames of the engine, the player and `main` must not count as the game's.
  const std::size_t frame_count = report.get_size("stack");
  BOOST_REQUIRE(frame_count > 0U);
  const std::string outermost_frame = report.get_string("stack/" + std::to_string(frame_count - 1));
  BOOST_TEST(outermost_frame.contains("main.cpp:"), outermost_frame);
  BOOST_TEST(!outermost_frame.starts_with("main "), outermost_frame);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::cli_attribution_test
