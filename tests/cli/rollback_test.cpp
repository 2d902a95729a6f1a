#include <boost/test/unit_test.hpp>
#include <string>

#include "program.hpp"

namespace rollback_test {

using mka::test::ProcessResult;

struct RollbackFixture : mka::test::ProgramFixture {
  ProcessResult run_hosted(const std::string& arguments, int expected_exit_code = 0) const {
    ProcessResult result = run_shell("hosted " + arguments);
    BOOST_TEST_REQUIRE(result.exit_code == expected_exit_code, result.out << result.err);
    return result;
  }

  ProcessResult audit_fighter(const std::string& fault, int expected_exit_code) const {
    run_hosted("run fighter --steps 12 --record game.mkr --set fault=" + fault);
    return run_hosted("audit game.mkr --trial rollback --json", expected_exit_code);
  }

  void expect_rewinds_as_cause(const std::string& file) const {
    const ProcessResult result = run_hosted("bisect " + file, 1);
    BOOST_TEST(result.has_output("Diverged at step 6"));
    BOOST_TEST(result.has_output("(trial rollback, with the recording's own rewinds)"), result.out);
  }
};

BOOST_FIXTURE_TEST_SUITE(rollback, RollbackFixture)

BOOST_AUTO_TEST_CASE(the_audit_passes_undescribed_members_that_affect_nothing) {
  audit_fighter("0", 0);
}

BOOST_AUTO_TEST_CASE(the_audit_finds_a_flag_that_survives_a_rollback_of_the_real_command) {
  const ProcessResult result = audit_fighter("1", 1);
  BOOST_TEST(result.get_string("cause") == "rollback");
  BOOST_TEST(result.get_integer("step") == 6);
  BOOST_TEST(result.get_string("system") == "special");
}

BOOST_AUTO_TEST_CASE(the_audit_finds_a_flag_that_only_a_mispredicted_command_sets) {
  const ProcessResult result = audit_fighter("2", 1);
  BOOST_TEST(result.get_string("cause") == "rollback");
  BOOST_TEST(result.get_integer("step") == 7);
}

BOOST_AUTO_TEST_CASE(bisect_names_the_rewinds_that_reproduce_a_repaired_recording) {
  run_hosted("--fighter-session 3 0");
  expect_rewinds_as_cause("guest.mkr");
}

BOOST_AUTO_TEST_CASE(a_repair_to_a_state_that_was_predicted_with_other_commands_is_not_a_redo) {
  run_hosted("--fighter-session 6 0");
  expect_rewinds_as_cause("guest.mkr");
  expect_rewinds_as_cause("guest.mkt");
}

BOOST_AUTO_TEST_CASE(bisect_does_not_name_rewinds_that_give_another_result) {
  run_hosted("--fighter-session 3 7");
  const ProcessResult result = run_hosted("bisect guest.mkt", 1);
  BOOST_TEST(result.has_output("Diverged at step 6"));
  BOOST_TEST(!result.has_output("rollback"), result.out);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rollback_test
