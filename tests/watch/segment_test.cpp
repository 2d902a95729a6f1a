// A late repair starts a new segment, and the tools still find the desync before it.

#include <array>
#include <initializer_list>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>
#include <span>

#include "games.hpp"
#include "replay/ledger/ledger.hpp"
#include "watch/game_runner.hpp"

namespace mka::test::segment_test {
namespace {

struct LateRepairFixture : GameRunner {
  /// The guest makes one deposit in the step after this one.
  std::uint64_t deposit_step = UINT64_MAX;
  std::int64_t deposit_amount = 5;

  /// Records steps 0 to 9, and 3 more after each jump to the host's state at one of `repair_steps`.
  /// A cell is corrupted in `faulty_step`, unless that is 0.
  void record_guest(const std::string& file, std::uint64_t faulty_step,
                    std::initializer_list<std::uint64_t> repair_steps) const {
    const auto rules = Ledger().create_rules();
    const auto host = rules->create(1, {});
    const auto guest = rules->create(1, {});
    Recorder recorder(get_path(file), *guest, {.keyframe_interval = 2});
    const std::array deposits{make_deposit(1, deposit_amount)};
    const auto run_to_step = [&](std::uint64_t last_step) {
      while (guest->clock().step < last_step) {
        const auto commands =
            std::span(deposits).first(guest->clock().step == deposit_step ? 1 : 0);
        recorder.begin_step(commands);
        const auto outcomes = guest->step(commands);
        if (guest->clock().step == faulty_step)
          probe_of(*guest).poke(rules->schema.column_named("accounts", "balance"), 2, 7);
        recorder.end_step(outcomes);
      }
    };
    run_to_step(9);
    for (const std::uint64_t repair_step : repair_steps) {
      while (host->clock().step < repair_step) host->step();
      guest->restore(*host);
      run_to_step(repair_step + 3);
    }
    recorder.finish();
  }

  /// Records steps 0 to 20 as a.mkr. b.mkr gets steps 0 to 9, of that campaign or of another seed,
  /// and then steps 20 to 23, from the end of a.mkr with `balance_delta` added to a cell.
  void record_join_inputs(bool starts_in_same_campaign, std::int64_t balance_delta) const {
    const auto rules = Ledger().create_rules();
    const auto host = rules->create(1, {});
    const auto guest = rules->create(2, {});
    if (starts_in_same_campaign) guest->restore(*host);
    Recorder first(get_path("a.mkr"), *host);
    while (host->clock().step < 20) first.step();
    first.finish();
    probe_of(*host).poke(rules->schema.column_named("accounts", "balance"), 2, balance_delta);
    Recorder second(get_path("b.mkr"), *guest);
    while (guest->clock().step < 9) second.step();
    guest->restore(*host);
    while (guest->clock().step < 23) second.step();
    second.finish();
  }

  ProcessResult run_ledger(const std::string& arguments, int expected_exit) const {
    ProcessResult result = run_shell("ledger " + arguments + " --json");
    BOOST_TEST_REQUIRE(result.exit_code == expected_exit,
                       arguments << ": " << result.out << result.err);
    return result;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(segments, LateRepairFixture)

BOOST_AUTO_TEST_CASE(the_tools_find_a_desync_before_a_late_repair) {
  run_ledger("run ledger --seed 1 --steps 50 --record host.mkr", 0);
  for (const std::int64_t faulty_step : {6, 21}) {
    record_guest("guest.mkr", static_cast<std::uint64_t>(faulty_step), {20, 40});
    BOOST_TEST(run_ledger("replay guest.mkr", 1).get_integer("step") == faulty_step);
    const ProcessResult bisection = run_ledger("bisect guest.mkr", 1);
    BOOST_TEST(bisection.get_integer("step") == faulty_step);
    BOOST_TEST(bisection.get_integer("row") == 2);
    BOOST_TEST(bisection.get_integer("segment") == (faulty_step == 6 ? 1 : 2));
    BOOST_TEST(run_json("diff guest.mkr host.mkr", 1).get_integer("step") == faulty_step);
    BOOST_TEST(run_ledger("corpus verify .", 1).has_output("diverged"));
  }
}

BOOST_AUTO_TEST_CASE(segments_without_a_desync_pass) {
  record_guest("a.mkr", 0, {20, 40});
  record_guest("b.mkr", 0, {20, 40});
  BOOST_TEST(run_ledger("replay a.mkr", 0).get_integer("step") == 43);
  BOOST_TEST(run_json("diff a.mkr b.mkr").get_integer("steps_shared") == 15);
  BOOST_TEST(run_json("check a.mkr").get_string("files/0/verdict") == "ok");
}

BOOST_AUTO_TEST_CASE(a_step_or_a_number_selects_a_segment) {
  record_guest("a.mkr", 0, {20, 40});
  BOOST_TEST(run_ledger("replay a.mkr --from 21 --to 23", 0).get_integer("step") == 23);
  run_ledger("cut a.mkr --segment 1 -o first.mkr", 0);
  BOOST_TEST(count_steps("first.mkr") == 9);
  BOOST_TEST(run_ledger("replay a.mkr --segment 4", 2).has_output("from 1 to 3"));
}

BOOST_AUTO_TEST_CASE(check_finds_corruption_in_an_earlier_segment) {
  record_guest("a.mkr", 0, {20});
  std::string bytes = read_file("a.mkr");
  bytes.at(100) ^= 1;  // In the first keyframe's payload.
  write_file("a.mkr", bytes);
  BOOST_TEST(run_json("check a.mkr", 3).get_string("files/0/verdict") == "damaged");
}

BOOST_AUTO_TEST_CASE(a_range_or_a_save_skips_no_segment) {
  record_guest("a.mkr", 6, {20, 40});
  for (const std::string command :
       {"replay a.mkr --to 22", "replay a.mkr --from 2 --to 42", "replay a.mkr --save end.mks",
        "audit a.mkr --to 22 --trial recording"}) {
    BOOST_TEST(run_ledger(command, 1).get_integer("step") == 6, command);
  }
  record_guest("b.mkr", 21, {20, 40});
  BOOST_TEST(run_ledger("replay b.mkr --from 2", 1).get_integer("step") == 21);
  BOOST_TEST(run_ledger("replay b.mkr --to 9", 0).get_integer("step") == 9);
  record_guest("c.mkr", 0, {20, 40});
  BOOST_TEST(
      run_ledger("replay c.mkr --from 2 --to 21 --save end.mks", 0).get_integer("save_step") == 21);
  BOOST_TEST(run_ledger("replay c.mkr --to 15", 2).has_output("no step 15"));
}

BOOST_AUTO_TEST_CASE(info_describes_every_segment) {
  deposit_step = 2;
  record_guest("a.mkr", 0, {20, 40});
  const ProcessResult info = run_json("info a.mkr");
  BOOST_TEST(info.get_integer("first_step") == 0);
  BOOST_TEST(info.get_integer("steps") == 15);
  BOOST_TEST(info.get_integer("commands") == 1);
  BOOST_TEST(info.get_integer("abandoned_steps") == 0);
  BOOST_TEST(info.get_size("segments") == 3U);
  BOOST_TEST(info.get_integer("segments/1/first_step") == 20);
}

BOOST_AUTO_TEST_CASE(info_finds_corruption_in_an_earlier_segment) {
  record_guest("a.mkr", 0, {20});
  std::string bytes = read_file("a.mkr");
  bytes.at(100) ^= 1;  // In the first keyframe's payload.
  write_file("a.mkr", bytes);
  const ProcessResult info = run_json("info a.mkr", 3);
  BOOST_TEST(info.get_integer("step") == 23);
  BOOST_TEST(info.get_integer("abandoned_steps") == 0);
  BOOST_TEST(info.get_string("segments/0/damaged") == "true");
  BOOST_TEST(info.get_string("segments/1/damaged") == "false");
}

BOOST_AUTO_TEST_CASE(commands_and_export_read_one_segment_and_warn_of_the_others) {
  deposit_step = 2;
  record_guest("a.mkr", 0, {20, 40});
  const ProcessResult commands = run_json("commands a.mkr");
  BOOST_TEST(commands.get_size("commands") == 0U);
  BOOST_TEST(commands.get_size("warnings") == 2U);
  BOOST_TEST(run_json("commands a.mkr --segment 1").get_integer("commands/0/step") == 3);
  BOOST_TEST(run_json("commands a.mkr --from 1").get_integer("commands/0/step") == 3);
  const ProcessResult table = run_command("ledger export a.mkr --table accounts --every 3");
  BOOST_TEST(table.out.contains("\n43,"));
  BOOST_TEST(!table.out.contains("\n9,"));
  BOOST_TEST(count_occurrences(table.err, "is skipped") == 2U);
  BOOST_TEST(run_command("ledger export a.mkr --table accounts --every 3 --segment 1")
                 .out.contains("\n9,"));
}

BOOST_AUTO_TEST_CASE(trace_reports_the_segment_of_each_change) {
  deposit_step = 2;
  record_guest("a.mkr", 0, {20, 40});
  const ProcessResult changes = run_ledger("trace a.mkr accounts.balance:1", 0);
  BOOST_TEST(changes.get_size("changes") == 16U);
  BOOST_TEST(changes.get_integer("changes/0/step") == 1);
  BOOST_TEST(changes.get_integer("changes/0/segment") == 1);
  BOOST_TEST(changes.get_integer("changes/15/segment") == 3);
}

BOOST_AUTO_TEST_CASE(trace_skips_the_segments_that_lack_the_row) {
  // A new game has 12 explorers, and the save has more.
  run_json("run expedition --steps 40 --save later.mks");
  const auto definition = Catalog{corpus::list_games()}.define("expedition");
  const auto game = definition->create(1, {});
  Recorder recorder(get_path("a.mkr"), *game);
  recorder.step();
  game->restore(*definition->load(Save(get_path("later.mks")), {}));
  recorder.step();
  game->restore(*definition->create(1, {}));
  recorder.step();
  recorder.finish();

  const ProcessResult traced = run_json("trace a.mkr explorers.position.x:12");
  BOOST_TEST(traced.get_integer("segment") == 2);
  BOOST_TEST(traced.get_integer("steps_checked") == 1);
  BOOST_TEST(run_json("trace a.mkr explorers.position.x:999", 2).has_output("no row '999'"));
}

BOOST_AUTO_TEST_CASE(join_continues_from_the_segment_that_starts_at_the_boundary) {
  for (const bool starts_in_same_campaign : {true, false}) {
    record_join_inputs(starts_in_same_campaign, 0);
    const ProcessResult joined = run_json("join a.mkr b.mkr -o all.mkr");
    BOOST_TEST(joined.get_integer("sittings/0/left_out") == 0);
    BOOST_TEST(joined.get_integer("steps") == 23);
    BOOST_TEST(joined.get_string("warnings/0").contains("segment 1 of b.mkr, steps 0 to 9"));
    BOOST_TEST(run_ledger("replay all.mkr", 0).get_integer("steps_checked") == 23);
  }
}

BOOST_AUTO_TEST_CASE(join_rejects_a_changed_boundary_state_although_an_earlier_segment_matches) {
  record_join_inputs(true, 7);
  BOOST_TEST(run_json("join a.mkr b.mkr -o all.mkr", 4).has_output("at step 20"));
  BOOST_TEST(run_json("join a.mkr b.mkr --allow-changes -o all.mkr").get_integer("steps") == 23);
}

BOOST_AUTO_TEST_CASE(shrink_and_debug_find_a_failure_in_an_earlier_segment) {
  record_guest("a.mkr", 6, {20, 40});
  BOOST_TEST(run_shell("ledger debug a.mkr accounts.balance:2 --batch --debugger missing")
                 .has_output("In step 6"));
  deposit_step = 20;
  deposit_amount = 2 * max_balance;
  record_guest("b.mkr", 0, {20, 40});
  BOOST_TEST(run_ledger("shrink b.mkr --trial rehash -o small.mkr", 0).get_integer("segment") == 2);
}

BOOST_AUTO_TEST_CASE(join_preserves_every_segment) {
  record_guest("a.mkr", 6, {20, 40});
  run_ledger("replay a.mkr --to 42 --save later.mks", 0);
  run_ledger("run ledger --load later.mks --steps 5 --record b.mkr", 0);
  BOOST_TEST(run_json("join a.mkr b.mkr -o all.mkr").get_integer("steps") == 19);
  BOOST_TEST(run_json("info all.mkr").get_size("segments") == 3U);
  BOOST_TEST(run_ledger("replay all.mkr", 1).get_integer("step") == 6);
  BOOST_TEST(run_ledger("replay all.mkr --from 20", 0).get_integer("step") == 47);
}

BOOST_AUTO_TEST_CASE(cut_warns_of_omitted_segments) {
  record_guest("a.mkr", 0, {20, 40});
  BOOST_TEST(run_ledger("cut a.mkr -o last.mkr", 0).get_size("warnings") == 2U);
  BOOST_TEST(
      run_ledger("cut a.mkr --from 2 --to 21 -o no.mkr", 2).has_output("different segments"));
}

BOOST_AUTO_TEST_CASE(corpus_update_discards_no_segment) {
  record_guest("a.mkr", 0, {20});
  const std::string original = read_file("a.mkr");
  BOOST_TEST(run_shell("RULES=2 ledger corpus update .").exit_code == 2);
  BOOST_TEST((read_file("a.mkr") == original));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::segment_test
