#include "examples/example.hpp"

namespace mka::test {
namespace {

struct Lockstep : Example {
  Lockstep() : Example("lockstep") {}

  ProcessResult run_session(const std::string& arguments, int expected_exit_code = 0) const {
    return run_example("--pops 20000 --steps 40 " + arguments, expected_exit_code);
  }

  static void expect_equal_fingerprints(const ProcessResult& result) {
    BOOST_TEST(result.get_size("fingerprints") == 3U);
    BOOST_TEST(result.get_string("fingerprints/0").size() == 16U);
    BOOST_TEST(result.get_string("fingerprints/1") == result.get_string("fingerprints/0"));
    BOOST_TEST(result.get_string("fingerprints/2") == result.get_string("fingerprints/0"));
  }

  static void expect_poke_reported(const ProcessResult& result) {
    BOOST_TEST(result.get_integer("step") == 20);
    BOOST_TEST(result.get_string("table") == "pops");
    BOOST_TEST(result.get_string("column") == "size");
    BOOST_TEST(result.get_integer("row") == 17'000);
    BOOST_TEST(result.get_string("outside_write/run") == "guest");
  }

  const std::string poke = "--poke 20:pops.size:17000:5";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(lockstep, Lockstep)

BOOST_AUTO_TEST_CASE(three_players_end_in_one_state_with_one_joining_late) {
  const ProcessResult result = run_session("");
  expect_equal_fingerprints(result);
  BOOST_TEST(result.get_string("diverged") == "false");
  BOOST_TEST(result.get_integer("repair_bytes") == 0);
  BOOST_TEST(result.get_integer("joined_at/1") == 0);
  BOOST_TEST(result.get_integer("joined_at/2") >= 13);
  BOOST_TEST(result.get_integer("check_bytes") <= 2 * 16 * 40);
}

BOOST_AUTO_TEST_CASE(a_poke_is_repaired_and_each_peer_writes_a_ticket_for_bisect) {
  const ProcessResult result = run_session(poke + " --tickets .");
  expect_equal_fingerprints(result);
  expect_poke_reported(result);
  BOOST_TEST(result.get_integer("recorded") == result.get_integer("replayed") + 5);
  BOOST_TEST(result.get_integer("repairs") == 1);
  BOOST_TEST(result.get_integer("repair_bytes") > 0);

  const ProcessResult guest_report =
      run_json("bisect guest-1-step-20.mkt --unpack . --html page.html", 1);
  expect_poke_reported(guest_report);
  BOOST_TEST(guest_report.get_integer("recorded") == result.get_integer("recorded"));
  BOOST_TEST(guest_report.has_output("the recording gives the host's state"));
  BOOST_TEST(run_mka("diff guest.mks host.mks").has_output("17000"));
  BOOST_TEST(run_json("bisect recording.mkr", 1).get_integer("step") == 20);
  BOOST_TEST(has_file("page.html"));

  const ProcessResult host_report = run_json("bisect host-step-20.mkt", 1);
  expect_poke_reported(host_report);
  BOOST_TEST(host_report.get_integer("recorded") == result.get_integer("replayed"));
  BOOST_TEST(run_json("replay guest-2.mkr").get_string("fingerprint") ==
             result.get_string("fingerprints/2"));
}

BOOST_AUTO_TEST_CASE(a_repair_succeeds_despite_delay_and_packet_loss) {
  const ProcessResult result = run_session(poke + " --delay 15 --loss 10");
  expect_equal_fingerprints(result);
  expect_poke_reported(result);
}

BOOST_AUTO_TEST_CASE(a_poke_in_the_last_step_is_repaired) {
  expect_equal_fingerprints(run_session("--poke 40:countries.treasury:3:-1"));
}

BOOST_AUTO_TEST_CASE(other_peers_continue_when_a_guest_crashes_during_a_repair) {
  const ProcessResult result = run_session(poke + " --crash-in-repair");
  BOOST_TEST(result.get_integer("step") == 20);
  BOOST_TEST(result.get_integer("repairs") == 0);
  BOOST_TEST(result.get_string("fingerprints/1") == "null");
  BOOST_TEST(result.get_string("fingerprints/0").size() == 16U);
  BOOST_TEST(result.get_string("fingerprints/2") == result.get_string("fingerprints/0"));
}

BOOST_AUTO_TEST_CASE(a_guest_that_diverges_repeatedly_is_reported) {
  std::string pokes;
  for (const char* step : {"3", "4", "5", "6"})
    pokes += " --poke " + std::string(step) + ":pops.size:1:1";
  const ProcessResult result = run_session(pokes, 1);
  BOOST_TEST(result.get_string("closed_links/0").starts_with("guest 1 diverges repeatedly"));
  BOOST_TEST(result.get_string("fingerprints/2") == result.get_string("fingerprints/0"));
}

BOOST_AUTO_TEST_CASE(invalid_arguments_are_rejected) {
  BOOST_TEST(run_session("--poke 41:pops.size:1:1", 2).has_output("steps, 1 to 40"));
  BOOST_TEST(run_session("--loss 100", 2).has_output("from 0 to 50"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
