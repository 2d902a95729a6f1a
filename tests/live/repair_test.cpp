#include <boost/test/unit_test.hpp>
#include <mka/save/save.hpp>
#include <mka/world.hpp>

#include "diff/mine_game.hpp"
#include "live_games.hpp"

namespace mka::test {

BOOST_AUTO_TEST_SUITE(repair)

BOOST_AUTO_TEST_CASE(peers_in_sync_exchange_at_most_16_bytes_a_step) {
  SessionFixture session(define_small_realm());
  session.start_with_guests(1);
  const std::uint64_t before =
      session[1].to_host.sent_byte_count + session[1].from_host.sent_byte_count;
  session.run_steps(60);
  BOOST_TEST(session[1].live->confirmed_step() == 56U);
  session.run_until_idle();
  BOOST_TEST(session[1].to_host.sent_byte_count + session[1].from_host.sent_byte_count - before <=
             16U * 60);
  BOOST_TEST(session[1].live->confirmed_step() == 60U);
  BOOST_TEST(session.get_host().live->confirmed_step() == 60U);
  BOOST_TEST(session[1].events.size() == 1U);
  BOOST_TEST(session[1].count_events(Event::joined) == 1U);
  const LiveTraffic traffic = session[1].live->traffic(0);
  BOOST_TEST(traffic.repair_bytes == 0U);
  BOOST_TEST(traffic.check_bytes + traffic.join_bytes ==
             session[1].to_host.sent_byte_count + session[1].from_host.sent_byte_count);
}

BOOST_AUTO_TEST_CASE(
    one_divergent_cell_is_reported_to_both_peers_and_repaired_with_little_traffic) {
  SessionFixture session(define_corpus_game("scale", {{"pops", "200000"}}), {.delay = 5});
  session.start_with_guests(1);
  session[1].schedule_pokes({4}, "pops", "size", 23'456);
  session.run_steps(4);
  // Each round trip is ten steps.
  while (session[1].count_events(Event::repaired) == 0 && session.get_step() < 90)
    session.run_steps(1);
  BOOST_TEST(session.get_step() <= 4U + 2 * 10);
  BOOST_TEST(session.is_in_sync(1));
  session.run_until_idle();
  BOOST_TEST(session.get_host().count_events(Event::peer_repaired) == 1U);
  BOOST_TEST(session.get_host().live->confirmed_step() == session.get_step());
  BOOST_TEST(!session.get_host().live->is_busy());
  BOOST_TEST(!session[1].live->is_busy());

  for (const std::size_t peer : {0U, 1U}) {
    const Desync& desync = session[peer].get_first_desync().report;
    BOOST_TEST(desync.step == 4U);
    BOOST_TEST_REQUIRE(desync.columns.size() == 1U);
    BOOST_TEST(desync.columns[0].get_name() == "pops.size");
    BOOST_TEST(desync.columns[0].cell_count == 1U);
    const DifferingCell& cell = desync.columns[0].cells.at(0);
    BOOST_TEST(cell.row == 23'456U);
    BOOST_TEST(cell.values[0].value().raw == cell.values[1].value().raw + 1);
    BOOST_TEST(desync.runs[desync.external_write.value().run] == "guest");
  }
  MemorySink save;
  write_save(*session.get_host().world, save, session.get_host().world->workers());
  BOOST_TEST(session[1].live->traffic(0).repair_bytes * 200 <= save.bytes.size());
}

BOOST_AUTO_TEST_CASE(the_divergent_routine_is_reported) {
  struct Case {
    Defect defect;
    const char* routine;
    const char* table;
  };
  for (const auto& [defect, routine, table] :
       {Case{Defect::system, "dig", "mines"}, Case{Defect::command, "bribe", "bank"},
        Case{Defect::variable, "plan", "mines@luck"},
        Case{Defect::timer, "plan", "timers@dig_deeper"},
        Case{Defect::creation, "staff", "miners"}}) {
    BOOST_TEST_INFO_SCOPE(routine << " " << table);
    SessionFixture session(make_mine_catalog(Defect::none).define("mining"));
    session.add_guest(create_game_instance(make_mine_catalog(defect).define("mining")));
    session.run_until_idle();
    session.run_steps(defect_step + 8);
    session.run_until_idle();
    for (const std::size_t peer : {0U, 1U}) {
      const Desync& desync = session[peer].get_first_desync().report;
      BOOST_TEST(desync.step == defect_step);
      BOOST_TEST(desync.columns.at(0).table == table);
      BOOST_TEST(!desync.columns.at(0).cells.empty());
      BOOST_TEST(desync.divergence_source.value().routine.value().name == routine);
    }
    BOOST_TEST(session[1].count_events(Event::repaired) == 1U);
    BOOST_TEST(session.is_in_sync(1));
  }
}

BOOST_AUTO_TEST_CASE(lost_commands_are_reported_and_fixed_by_one_repair) {
  SessionFixture session(make_mine_catalog(Defect::none).define("mining"));
  session.start_with_guests(1);
  session[1].edit_commands = [](std::uint64_t step, std::vector<Command>& commands) {
    if (step >= 3 && step <= 5) commands.clear();
  };
  session.run_steps(16);
  session.run_until_idle();
  BOOST_TEST(session[1].count_events(Event::repaired) == 1U);
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session.get_host().get_first_desync().report.has_note(NoteKind::other_commands));
}

BOOST_AUTO_TEST_CASE(a_repair_preserves_local_columns) {
  SessionFixture session(define_small_realm());
  session.start_with_guests(1);
  const ColumnRef selected = session[1].world->schema().column_named("provinces", "selected");
  Snapshot snapshot(*session[1].world);
  snapshot.set(selected, 2, 1);
  session.disconnect(1);
  TestPeer& guest =
      session.add_guest(session[1].world->definition().load(snapshot, {.threads = 1}));
  session.run_until_idle();
  guest.schedule_pokes({3}, "provinces", "food", 1);
  session.run_steps(12);
  session.run_until_idle();
  BOOST_TEST(guest.count_events(Event::repaired) == 1U);
  BOOST_TEST(read_cell(*guest.world, selected, 2) == 1U);
  BOOST_TEST(read_cell(*session.get_host().get_first_desync().states[0], selected, 2) == 0U);
}

BOOST_AUTO_TEST_CASE(the_majority_repairs_the_host) {
  SessionFixture session(define_small_realm(), {.live = {.authority = Authority::majority}});
  session.start_with_guests(2);
  session.get_host().schedule_pokes({5}, "pops", "wealth", 3);
  session.run_steps(20);
  session.run_until_idle();
  for (const std::size_t peer : {0U, 1U, 2U}) {
    BOOST_TEST(session.is_in_sync(peer));
    BOOST_TEST(session[peer].count_events(Event::repaired) == (peer == 0 ? 1U : 0U));
    const Desync& desync = session[peer].get_first_desync().report;
    BOOST_TEST(desync.runs[desync.external_write.value().run] == "host");
    BOOST_TEST(session[peer].live->confirmed_step() == 20U);
  }
}

BOOST_AUTO_TEST_CASE(a_guest_that_matches_a_divergent_host_is_repaired_after_it) {
  SessionFixture session(define_small_realm(), {.live = {.authority = Authority::majority}});
  session.start_with_guests(4);
  for (const std::size_t peer : {0U, 3U}) session[peer].schedule_pokes({5}, "pops", "wealth", 3);
  session.run_steps(25);
  session.run_until_idle();
  for (std::size_t peer = 0; peer < 5; ++peer) {
    BOOST_TEST(session.is_in_sync(peer));
    BOOST_TEST(session[peer].count_events(Event::repaired) == (peer == 0 || peer == 3 ? 1U : 0U));
  }
}

BOOST_AUTO_TEST_CASE(guests_cannot_overrule_a_host_that_has_the_authority) {
  SessionFixture session(define_small_realm());
  session.start_with_guests(2);
  for (const std::size_t peer : {1U, 2U}) session[peer].schedule_pokes({5}, "pops", "wealth", 3);
  session.run_steps(15);
  session.run_until_idle();
  BOOST_TEST(session.get_host().count_events(Event::repaired) == 0U);
  for (const std::size_t peer : {0U, 1U, 2U}) BOOST_TEST(session.is_in_sync(peer));
}

BOOST_AUTO_TEST_CASE(a_vote_times_out_on_an_unresponsive_guest) {
  SessionFixture session(define_small_realm(),
                         {.live = {.kept_steps = 10, .authority = Authority::majority}});
  session.start_with_guests(2);
  session[2].to_host.is_stalled = true;
  session[1].schedule_pokes({2}, "pops", "wealth", 3);
  session.run_steps(12);
  BOOST_TEST(session[1].count_events(Event::repaired) == 0U);
  session.run_steps(8);
  BOOST_TEST(session[1].count_events(Event::repaired) == 1U);
  BOOST_TEST(session.is_in_sync(1));
}

BOOST_AUTO_TEST_CASE(a_peer_that_exceeds_max_repairs_is_disconnected) {
  for (const std::size_t faulty_peer : {1U, 0U}) {
    SessionFixture session(define_small_realm(),
                           {.live = {.authority = Authority::majority, .max_repairs = 2}});
    session.start_with_guests(2);
    session[faulty_peer].schedule_pokes({3, 4, 5, 6, 7}, "pops", "wealth", 3);
    session.run_steps(40);
    session.run_until_idle();
    BOOST_TEST(session[faulty_peer].count_events(Event::repaired) == 2U);
    BOOST_TEST(session[1].count_events(Event::given_up) == 1U);
    BOOST_TEST(session[1].get_error_message().starts_with(
        (faulty_peer == 0 ? "the host" : "guest 1") +
        std::string(" diverges repeatedly: 3 times from step 3 to step 5")));
    BOOST_TEST(session.get_host().get_error_message() == session[1].get_error_message());
    BOOST_TEST(session.is_in_sync(2));
    BOOST_TEST(session[2].count_events(Event::given_up) == (faulty_peer == 0 ? 1U : 0U));
  }
}

BOOST_AUTO_TEST_CASE(repairs_outside_the_window_are_not_counted) {
  SessionFixture session(define_small_realm(), {.live = {.max_repairs = 1, .repair_window = 10}});
  session.start_with_guests(1);
  session[1].schedule_pokes({2, 12, 22}, "pops", "wealth", 3);
  session.run_steps(32);
  session.run_until_idle();
  BOOST_TEST(session[1].count_events(Event::repaired) == 3U);
  BOOST_TEST(session.is_in_sync(1));
}

BOOST_AUTO_TEST_CASE(a_desync_in_an_evicted_step_is_reported_and_repaired) {
  SessionFixture session(define_small_realm(), {.live = {.kept_steps = 2}, .delay = 6});
  session.start_with_guests(1);
  session[1].schedule_pokes({3}, "pops", "wealth", 3);
  session.run_steps(40);
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session[1].count_events(Event::repaired) == 1U);
  const LiveDesync& found = session.get_host().get_first_desync();
  BOOST_TEST(found.report.step == 3U);
  BOOST_TEST(found.report.columns.empty());
  BOOST_TEST(found.report.has_note(NoteKind::step_evicted));
}

BOOST_AUTO_TEST_CASE(an_attached_game_is_repaired_including_its_strings) {
  SessionFixture session(define_caravan_game());
  TestPeer& guest =
      session.add_guest(create_game_instance(define_caravan_game({.misnaming_step = 4})));
  session.run_until_idle();
  session.run_steps(15);
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(guest.count_events(Event::repaired) == 1U);
  const Desync& desync = session.get_host().get_first_desync().report;
  BOOST_TEST(desync.divergence_source.value().routine.value().name == "naming");
  const DifferingCell& cell = desync.columns.at(0).cells.at(0);
  BOOST_TEST(cell.values[0].value().text == "Stray 4");
  BOOST_TEST(cell.values[1].value().text == "Camel 4");
}

BOOST_AUTO_TEST_CASE(a_game_that_cannot_load_gets_the_report_without_the_repair) {
  SessionFixture session(define_caravan_game({.is_restorable = false}));
  session.add_guest(
      create_game_instance(define_caravan_game({.is_restorable = false, .misnaming_step = 4})));
  session.run_until_idle();
  session.run_steps(15);
  session.run_until_idle();
  for (const std::size_t peer : {0U, 1U}) {
    BOOST_TEST(session[peer].get_first_desync().report.columns.at(0).get_name() == "camels.name");
    BOOST_TEST(session[peer].count_events(Event::given_up) == 1U);
    BOOST_TEST(session[peer].get_error_message().contains("restorable"));
  }
}

BOOST_AUTO_TEST_CASE(any_mix_of_faults_delays_and_joins_ends_in_one_state) {
  const GamePtr game = define_small_realm();
  for (unsigned seed = 1; seed <= 16; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::mt19937 rng(seed);
    const auto draw_below = [&](unsigned end) { return static_cast<unsigned>(rng() % end); };
    SessionFixture session(
        game, {.live = {.kept_steps = 1 + draw_below(20),
                        .authority = seed % 4 == 0 ? Authority::host : Authority::majority,
                        .max_repairs = 100},
               .delay = draw_below(4),
               .budget = std::size_t{200} << draw_below(8),
               .seed = seed});
    const std::size_t guest_count = 1 + draw_below(4);
    session.start_with_guests(guest_count);
    for (std::size_t peer = 0; peer <= guest_count; ++peer) {
      session[peer].schedule_pokes({1 + draw_below(12), 1 + draw_below(30)}, "provinces",
                                   "fertility", draw_below(2));
    }
    session.run_steps(draw_below(20));
    session.add_guest(create_game_instance(game, seed));
    session.run_steps(35 - session.get_step());
    session.run_until_idle();
    BOOST_TEST(session.get_host().count_events(Event::desync) > 0U);
    for (std::size_t peer = 0; peer <= guest_count + 1; ++peer) {
      BOOST_TEST(session[peer].get_error_message() == "");
      BOOST_TEST(session[peer].world->fingerprint() == session.get_host().world->fingerprint());
      BOOST_TEST(session[peer].live->confirmed_step() == 35U);
      BOOST_TEST(!session[peer].live->is_busy());
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
