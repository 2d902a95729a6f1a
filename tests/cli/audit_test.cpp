#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <fstream>
#include <iterator>
#include <mka/diff/audit.hpp>
#include <mka/internal/process.hpp>
#include <mka/save/file_system.hpp>
#include <string>
#include <vector>

#include "build_features.hpp"
#include "program.hpp"

namespace audit_test {

using boost::unit_test::precondition;
using mka::test::is_reference_build;
using mka::test::ProcessResult;

namespace {

struct AuditFixture : mka::test::ProgramFixture {
  void record_fault(const std::string& fault, int steps = 20,
                    const std::string& extra_arguments = "") const {
    run_json("run faults --set fault=" + fault + " --steps " + std::to_string(steps) +
             " --record " + fault + ".mkr " + extra_arguments);
  }

  /// Returns the key prefix of the entry for `trial` in an audit's JSON.
  static std::string find_trial_key(const ProcessResult& result, const std::string& trial) {
    for (std::size_t index = 0; index < result.get_size("trials"); ++index) {
      const std::string path = "trials/" + std::to_string(index) + "/";
      if (result.get_string(path + "name") == trial) return path;
    }
    BOOST_FAIL("the audit doesn't list " + trial);
    return {};
  }

  static bool has_hint(const ProcessResult& result, const std::string& system,
                       const std::string& name) {
    for (std::size_t index = 0; index < result.get_size("leads"); ++index) {
      const std::string path = "leads/" + std::to_string(index) + "/";
      if (result.get_string(path + "system") == system &&
          result.get_string(path + "name").ends_with(name))
        return true;
    }
    return false;
  }

  /// Checks that the audit of `fault` fails, and names its column, writer and trial.
  ProcessResult expect_audit_finding(const std::string& fault, const std::string& column,
                                     const std::string& writer, const std::string& trial) const {
    BOOST_TEST_INFO_SCOPE(fault);
    record_fault(fault);
    ProcessResult result = run_json("audit " + fault + ".mkr", 1);
    BOOST_TEST(result.get_string("cause") == trial);
    BOOST_TEST(result.get_string("column") == column);
    BOOST_TEST(result.get_string("system") == writer);
    return result;
  }

  /// Records a game of the program `hosted` with `run_arguments`, and audits that recording.
  ProcessResult audit_hosted(const std::string& run_arguments, const std::string& trial) const {
    BOOST_REQUIRE(run_shell("hosted run " + run_arguments + " --record hosted.mkr").exit_code == 0);
    return run_shell("hosted audit hosted.mkr --timeout 30 --json --trial " + trial);
  }

  std::optional<mka::Cause> find_recording_cause(const std::string& file) const {
    const auto step = static_cast<std::uint64_t>(
        run_json("audit " + file + " --trial recording", 1).get_integer("step"));
    return mka::find_cause(mka::real_file_system().open(get_path(file)), step,
                           mka::make_launcher(mka::detail::quote_for_shell(MKA_PROGRAM)));
  }
};

bool has_audit_hooks(boost::unit_test::test_unit_id /*test*/) { return is_reference_build; }

bool has_fma_on_x86_64_linux(boost::unit_test::test_unit_id /*test*/) {
  std::ifstream cpu_info("/proc/cpuinfo");
  const std::istream_iterator<std::string> end;
  return mka::test::is_x86_64_linux &&
         std::find(std::istream_iterator<std::string>(cpu_info), end, "fma") != end;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(audit, AuditFixture)

BOOST_AUTO_TEST_CASE(audit_detects_process_local_state) {
  const ProcessResult joined = expect_audit_finding("static_cache", "dues", "dues", "late_join");
  if (is_reference_build) BOOST_TEST(has_hint(joined, "dues", "::months_total"));
  expect_audit_finding("forward_memo", "season", "seasons", "rollback");
}

BOOST_AUTO_TEST_CASE(the_reader_or_load_hook_that_fills_a_cache_is_named) {
  BOOST_TEST(
      expect_audit_finding("bot_cache", "bounty", "bounties", "bots").get_string("trigger/name") ==
      "guild_master");
  BOOST_TEST(expect_audit_finding("invariant_cache", "tithe", "tithes", "invariants")
                 .get_string("trigger/name") == "has_members");
  BOOST_TEST(expect_audit_finding("query_cache", "quota", "quotas", "queries")
                 .get_string("trigger/name") == "roster");
  BOOST_TEST(expect_audit_finding("hook_cache", "favour", "favours", "reload")
                 .get_string("trigger/name") == "warm_caches");
}

BOOST_AUTO_TEST_CASE(audit_detects_machine_dependent_results) {
  expect_audit_finding("language", "motto", "mottos", "environment");
  expect_audit_finding("stored_nan", "margin", "margins", "nan");
}

BOOST_AUTO_TEST_CASE(a_dependence_on_the_maths_library_is_found,
                     *precondition(has_fma_on_x86_64_linux)) {
  expect_audit_finding("maths_library", "tide", "tides", "maths");
}

BOOST_AUTO_TEST_CASE(shared_data_is_attributed_to_the_system_that_reads_it) {
  expect_audit_finding("shared_total", "sold", "sellers", "schedule");
}

BOOST_AUTO_TEST_CASE(only_a_sanitized_build_lacks_the_hooks) {
  record_fault("guilds");
  const ProcessResult result = run_json("audit guilds.mkr");
  if (mka::test::is_sanitized) {
    BOOST_TEST(result.get_string(find_trial_key(result, "clock") + "coverage") == "skipped");
    BOOST_TEST(result.get_string(find_trial_key(result, "cores") + "coverage") == "skipped");
    BOOST_TEST(result.get_string(find_trial_key(result, "threads") + "coverage") != "full");
    BOOST_TEST(result.get_size("left_out") == 2U);
  } else if (is_reference_build) {
    BOOST_TEST(result.get_string(find_trial_key(result, "clock") + "coverage") == "full");
    BOOST_TEST(result.get_string(find_trial_key(result, "cores") + "coverage") == "full");
    BOOST_TEST(result.get_size("left_out") == 0U);
  }
}

BOOST_AUTO_TEST_CASE(a_dependence_on_the_clock_is_found, *precondition(has_audit_hooks)) {
  expect_audit_finding("real_date", "feast", "feasts", "clock");
  BOOST_TEST(has_hint(expect_audit_finding("time_budget", "search", "scouts", "clock"), "scouts",
                      "clock_gettime"));
}

BOOST_AUTO_TEST_CASE(a_timed_wait_keeps_its_duration_under_the_shifted_clock,
                     *precondition(has_audit_hooks)) {
  const ProcessResult result = audit_hosted("waits --steps 2", "clock");
  BOOST_TEST_REQUIRE(result.exit_code == 0, result.out);
  BOOST_TEST(result.get_string(find_trial_key(result, "clock") + "coverage") == "full");
}

BOOST_AUTO_TEST_CASE(a_dependence_on_the_core_count_is_found, *precondition(has_audit_hooks)) {
  expect_audit_finding("core_count", "output", "workshops", "cores");
  for (const std::string call : {"0", "1", "2"}) {
    BOOST_TEST_INFO_SCOPE("affinity call " << call);
    const ProcessResult result = audit_hosted("affinity --steps 2 --set call=" + call, "cores");
    BOOST_TEST_REQUIRE(result.exit_code == 1);
    BOOST_TEST(result.get_string("cause") == "cores");
    BOOST_TEST(result.get_string("leads/0/name").contains("getaffinity"));
  }
}

// The recording is larger than one read request of a worker.
BOOST_AUTO_TEST_CASE(library_calls_by_mka_itself_produce_no_hints, *precondition(has_audit_hooks)) {
  const ProcessResult result = audit_hosted("input --steps 20", "recording");
  BOOST_TEST(result.exit_code == 0);
  BOOST_TEST(result.get_size("left_out") == 0U);
  BOOST_TEST(result.get_string("leads") == "[]");
}

// Without forced overlaps, detection of the race is probabilistic. The sanitizers that disable them
// also move or fill the stack.
BOOST_AUTO_TEST_CASE(a_brief_race_and_an_unset_stack_slot_are_found,
                     *precondition(has_audit_hooks)) {
  record_fault("guilds");
  const ProcessResult clean = run_json("audit guilds.mkr --trial threads");
  BOOST_TEST(clean.get_string(find_trial_key(clean, "threads") + "coverage") == "full");
  BOOST_TEST(expect_audit_finding("brief_scratch", "route", "caravans", "threads")
                 .get_string("confirmed") == "true");
  expect_audit_finding("stack_slot", "watch", "watch", "new_process");
}

BOOST_AUTO_TEST_CASE(reload_sampling_selects_the_only_divergent_step) {
  record_fault("rare_handoff", 2'000);
  const ProcessResult result = run_json("audit rare_handoff.mkr --trial late_join", 1);
  BOOST_TEST(result.get_integer("step") == 1'236);
  BOOST_TEST(result.get_string("system") == "convoys");
}

BOOST_AUTO_TEST_CASE(a_passing_audit_reports_sampled_and_skipped_trials) {
  run_json("run minimal --steps 24 --record game.mkr");
  run_json("cut game.mkr --from 4 -o late.mkr");
  const ProcessResult quick = run_json("audit late.mkr");
  BOOST_TEST(quick.get_string(find_trial_key(quick, "new_game") + "coverage") == "skipped");
  BOOST_TEST(quick.get_string(find_trial_key(quick, "late_join") + "coverage") == "sampled");
  BOOST_TEST(quick.get_integer(find_trial_key(quick, "late_join") + "steps") < 20);
  const ProcessResult thorough = run_json("audit late.mkr --thorough");
  BOOST_TEST(thorough.get_integer(find_trial_key(thorough, "late_join") + "steps") == 20);
  for (std::size_t index = 0; index < thorough.get_size("trials"); ++index) {
    BOOST_TEST(thorough.get_string("trials/" + std::to_string(index) + "/coverage") != "sampled");
  }
}

BOOST_AUTO_TEST_CASE(a_hint_without_a_divergence_does_not_fail_the_audit,
                     *precondition(has_audit_hooks)) {
  record_fault("none");
  const ProcessResult result = run_json("audit none.mkr --trial recording");
  BOOST_TEST(has_hint(result, "omens", "clock_gettime"));
}

BOOST_AUTO_TEST_CASE(the_cause_is_the_trial_that_reproduces_the_recorded_fingerprint) {
  record_fault("bot_cache");
  BOOST_TEST((find_recording_cause("bot_cache.mkr").value().trial == mka::Trial::bots));
  // Here the queries change the result too, but not into the one recorded.
  record_fault("query_cache", 20, "--poke 8:guilds.quota:0:1");
  BOOST_TEST(!find_recording_cause("query_cache.mkr"));
}

BOOST_AUTO_TEST_CASE(a_corpus_that_replays_can_still_fail_its_audit) {
  record_fault("none");
  record_fault("unsaved_cache");
  run_json("corpus verify .");
  const ProcessResult result = run_json("corpus verify . --audit --junit report.xml", 1);
  BOOST_TEST(result.get_integer("failures") == 1);
  BOOST_TEST(result.get_string("runs/0/passed") == "true");
  BOOST_TEST(read_file("report.xml").contains("towns.toll"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace audit_test
