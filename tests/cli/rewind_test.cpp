#include <boost/test/unit_test.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/probe.hpp>

#include "cli/program.hpp"
#include "replay/ledger/ledger.hpp"

namespace rewind_test {

BOOST_FIXTURE_TEST_SUITE(rewinds, mka::test::ProgramFixture)

BOOST_AUTO_TEST_CASE(subcommands_read_a_recording_with_a_rewind_a_desync_and_a_resync) {
  const auto rules = mka::test::Ledger().create_rules();
  const auto host = rules->create(1, {});
  const auto guest = rules->create(1, {});
  mka::Recorder recorder(get_path("guest.mkr"), *guest);
  const auto run_to_step = [&](std::uint64_t step) {
    while (guest->clock().step < step) recorder.step();
  };
  run_to_step(3);
  const auto third = guest->keep();
  recorder.step(std::array{mka::test::make_deposit(0, 50)});
  guest->restore(*third);
  run_to_step(5);
  recorder.begin_step({});
  const auto outcomes = guest->step();
  probe_of(*guest).poke(rules->schema.column_named("accounts", "balance"), 2, 7);
  recorder.end_step(outcomes);
  run_to_step(9);
  while (host->clock().step < 6) host->step();
  guest->restore(*host);
  run_to_step(12);
  recorder.finish();

  const auto run_ledger = [&](const std::string& arguments, int expected_exit_code = 0) {
    const mka::test::ProcessResult result = run_shell("ledger " + arguments + " --json");
    BOOST_TEST_REQUIRE(result.exit_code == expected_exit_code, result.out << result.err);
    return result;
  };
  const auto info = run_json("info guest.mkr");
  BOOST_TEST(info.get_integer("steps") == 12);
  BOOST_TEST(info.get_integer("commands") == 0);
  BOOST_TEST(info.get_integer("rewinds") == 2);
  BOOST_TEST(info.get_integer("abandoned_steps") == 4);
  BOOST_TEST(info.get_string("replacements") == "[6]");
  BOOST_TEST(run_ledger("replay guest.mkr", 1).get_integer("step") == 6);
  BOOST_TEST(run_ledger("replay guest.mkr --from 6").get_integer("steps_checked") == 6);
  const auto bisect = run_ledger("bisect guest.mkr", 1);
  BOOST_TEST(bisect.get_integer("step") == 6);
  BOOST_TEST(bisect.get_integer("row") == 2);
  BOOST_TEST(bisect.get_integer("recorded") == 13);
  BOOST_TEST(bisect.get_integer("replayed") == 6);
  BOOST_TEST(bisect.has_output("replaced at step 6"));
  const std::string warning = "the state was replaced at step 6";
  BOOST_TEST(run_mka("replay guest.mkr --to 6 --save a.mks").has_output(warning));
  BOOST_TEST(run_ledger("replay guest.mkr --from 6 --to 6 --save b.mks").has_output(warning));
  BOOST_TEST(!run_ledger("replay guest.mkr --to 7 --save c.mks").has_output(warning));
  const std::string export_arguments = "export guest.mkr --table accounts --every 1 --from ";
  BOOST_TEST(run_ledger(export_arguments + "6").has_output(warning));
  BOOST_TEST(!run_ledger(export_arguments + "7").has_output(warning));
  run_ledger("cut guest.mkr --from 7 -o after.mkr");
  BOOST_TEST(run_ledger("replay after.mkr").get_string("fingerprint") ==
             mka::hash_text(guest->fingerprint()));
  BOOST_TEST(run_json("salvage guest.mkr -o copy.mkr").get_string("exact") == "true");
  BOOST_TEST(run_json("diff guest.mkr copy.mkr").exit_code == 0);
}

BOOST_AUTO_TEST_CASE(join_merges_two_sessions_into_one_recording) {
  run_json("run minimal --steps 20 --record a.mkr");
  run_json("replay a.mkr --to 15 --save a.mks");
  const auto second = run_json("run minimal --load a.mks --steps 10 --record b.mkr");
  const auto joined = run_json("join a.mkr b.mkr -o all.mkr");
  BOOST_TEST(joined.get_integer("steps") == 25);
  BOOST_TEST(joined.get_integer("sittings/0/left_out") == 5);
  BOOST_TEST(run_json("replay all.mkr").get_string("fingerprint") ==
             second.get_string("fingerprint"));
  BOOST_TEST(run_json("join b.mkr a.mkr -o no.mkr", 2).has_output("in chronological order"));
  run_json("join a.mkr b.mkr -o a.mkr", 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rewind_test
