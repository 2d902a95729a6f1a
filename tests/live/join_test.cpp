#include <boost/test/unit_test.hpp>
#include <mka/internal/description.hpp>
#include <mka/save/save.hpp>
#include <mka/state/snapshot.hpp>

#include "diff/mine_game.hpp"
#include "live_games.hpp"

namespace mka::test {
namespace {

std::unique_ptr<Simulation> copy_host_state(SessionFixture& session) {
  return session.get_host().world->definition().load(*session.get_host().world, {.threads = 1});
}

void expect_incompatible(SessionFixture& session, const std::string& expected_text) {
  session.run_until_idle();
  for (const std::size_t peer : {0U, 1U}) {
    BOOST_TEST_INFO_SCOPE(session[peer].get_error_message());
    BOOST_TEST(session[peer].get_error_message().contains(expected_text));
    BOOST_TEST(
        (session[peer].get_events(Event::dropped).at(0).error->kind() == ErrorKind::incompatible));
    BOOST_TEST(session[peer].count_events(Event::joined) == 0U);
  }
  BOOST_TEST(!session[1].live->can_step());
  BOOST_CHECK_THROW(session[1].live->step(), Error);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(join)

BOOST_AUTO_TEST_CASE(a_guest_joins_without_shared_state_while_the_others_continue) {
  for (const GamePtr& game : {define_small_realm(), define_small_scale(), define_caravan_game(),
                              define_corpus_game("trade", {})}) {
    BOOST_TEST_INFO_SCOPE(game->identity.game);
    SessionFixture session(game, {.budget = game->identity.game == "scale" ? 40'000U : 1'500U});
    session.start_with_guests(1);
    session.run_steps(game->identity.game == "realm" ? 200 : 10);
    const std::uint64_t request_step = session.get_step();
    TestPeer& late = session.add_guest(create_game_instance(game, 99));
    while (!late.live->can_step() && session.get_step() < request_step + 100) session.run_steps(1);
    const std::uint64_t joined = late.get_events(Event::joined).at(0).step;
    BOOST_TEST(joined > request_step + 5);
    BOOST_TEST(session.get_host().get_events(Event::joined).at(1).step == joined);
    session.run_steps(3);
    session.run_until_idle();
    BOOST_TEST(session.is_in_sync(2));
    BOOST_TEST(session.get_host().count_events(Event::desync) == 0U);
    BOOST_TEST(late.live->confirmed_step() == session.get_step());
    BOOST_TEST(late.world->identity().lineage.campaign ==
               session.get_host().world->identity().lineage.campaign);
  }
}

BOOST_AUTO_TEST_CASE(joining_from_an_old_save_skips_unchanged_columns) {
  SessionFixture session(define_small_scale(), {.live = {.kept_steps = 2}});
  session.run_steps(2);
  auto old = copy_host_state(session);
  session.run_steps(6);
  session.add_guest(std::move(old));
  session.add_guest(create_game_instance(define_small_scale(), 99));
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session.is_in_sync(2));
  MemorySink sink;
  write_save(*session.get_host().world, sink, session.get_host().world->workers());
  const Save save(memory_source(sink.bytes));
  std::uint64_t unchanged = 0;
  for (const char* column : {"literacy", "culture", "religion", "kind"}) {
    unchanged += save.get_stored_bytes(save.schema().column_named("pops", column));
  }
  BOOST_TEST(session[1].live->traffic(0).join_bytes + unchanged <
             session[2].live->traffic(0).join_bytes);
}

BOOST_AUTO_TEST_CASE(a_guest_that_is_a_few_steps_behind_needs_only_their_commands) {
  SessionFixture session(define_small_scale());
  session.run_steps(2);
  auto old = copy_host_state(session);
  session.run_steps(6);
  session.add_guest(std::move(old));
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session[1].live->traffic(0).join_bytes < 4'000U);
}

BOOST_AUTO_TEST_CASE(a_guest_that_is_ahead_rewinds_to_the_host_step) {
  SessionFixture session(define_small_realm());
  session.run_steps(5);
  auto ahead = copy_host_state(session);
  for (int step = 0; step < 100; ++step) ahead->step(ahead->ask_bots());
  session.add_guest(std::move(ahead));
  session.run_until_idle();
  session.run_steps(3);
  BOOST_TEST(session.is_in_sync(1));
}

BOOST_AUTO_TEST_CASE(a_disconnected_guest_rejoins) {
  SessionFixture session(define_small_realm());
  session.start_with_guests(1);
  session.run_steps(5);
  session.disconnect(1);
  session[1].schedule_pokes({7}, "pops", "wealth", 3);
  session.run_steps(5);
  session.connect(1);
  session.run_until_idle();
  BOOST_TEST(session[1].count_events(Event::joined) == 2U);
  BOOST_TEST(session.is_in_sync(1));
}

BOOST_AUTO_TEST_CASE(a_repair_preserves_the_campaign) {
  SessionFixture session(define_corpus_game("trade", {}));
  session.start_with_guests(1);
  const std::uint64_t campaign = session[1].world->identity().lineage.campaign;
  session[1].schedule_pokes({20}, "provinces", "price[tea]", 2);
  session.run_steps(40);
  session.run_until_idle();
  BOOST_TEST(session[1].count_events(Event::repaired) == 1U);
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session[1].world->identity().lineage.campaign == campaign);
}

BOOST_AUTO_TEST_CASE(an_interrupted_join_changes_the_state_only_with_an_event) {
  bool has_reported_repair = false;
  for (int tick_count = 0; tick_count < 20; ++tick_count) {
    SessionFixture session(define_small_realm());
    session.run_steps(3);
    TestPeer& guest = session.add_guest(create_game_instance(define_small_realm(), 99));
    const std::uint64_t before = guest.world->fingerprint();
    for (int tick = 0; tick < tick_count; ++tick) session.tick(false);
    session.disconnect(1);
    session.run_until_idle();
    has_reported_repair = has_reported_repair || guest.count_events(Event::repaired) == 1;
    BOOST_TEST((guest.world->fingerprint() != before) ==
               (guest.count_events(Event::joined) + guest.count_events(Event::repaired) == 1));
  }
  BOOST_TEST(has_reported_repair);
}

BOOST_AUTO_TEST_CASE(a_start_that_differs_for_one_seed_is_reported) {
  SessionFixture session(make_mine_catalog(Defect::none).define("mining"));
  session.add_guest(create_game_instance(make_mine_catalog(Defect::start).define("mining")));
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  for (const std::size_t peer : {0U, 1U}) {
    const Desync& desync = session[peer].get_first_desync().report;
    BOOST_TEST(desync.step == 0U);
    BOOST_TEST(desync.columns.at(0).get_name() == "bank.gold");
    BOOST_TEST(get_phase_name(desync.divergence_source.value().phase) == "start");
  }
}

BOOST_AUTO_TEST_CASE(differing_content_is_reported_before_step_1) {
  SessionFixture session(define_caravan_game());
  session.add_guest(create_game_instance(define_caravan_game({.map_hash = 2})));
  expect_incompatible(session, "content map");
}

BOOST_AUTO_TEST_CASE(differing_settings_are_reported_before_step_1) {
  SessionFixture session(define_small_realm());
  session.add_guest(create_game_instance(define_corpus_game("realm", {{"size", "5"}})));
  expect_incompatible(session, "setting size");
}

BOOST_AUTO_TEST_CASE(a_differing_mod_is_reported_before_step_1_unless_it_is_cosmetic) {
  for (const bool is_cosmetic : {false, true}) {
    SessionFixture session(define_small_realm());
    session.add_guest().to_host.edit_frame = [=](diff::LiveFrame& frame) {
      auto* const hello = frame.body.AsHello();
      if (hello == nullptr) return;
      Description description = decode_description(diff::as_byte_span(hello->description));
      description.identity.mods.push_back({"tolls", "1.2", 5, is_cosmetic});
      hello->description =
          diff::to_wire_bytes(encode_description(description.identity, description.schema));
    };
    if (!is_cosmetic) expect_incompatible(session, "mod tolls 1.2");
    session.run_until_idle();
    BOOST_TEST(session[1].live->can_step() == is_cosmetic);
  }
}

BOOST_AUTO_TEST_CASE(a_differing_build_is_reported_before_step_1_and_accepted) {
  SessionFixture session(define_caravan_game());
  session.add_guest(create_game_instance(define_caravan_game({.release = "1.1"})));
  session.run_until_idle();
  BOOST_TEST_REQUIRE(session.get_host().events.size() == 2U);
  BOOST_TEST((session.get_host().events[0].kind == Event::other_build));
  BOOST_TEST(session.get_host().events[0].text.starts_with("guest 1 runs caravan 1.1"));
  BOOST_TEST(session[1]
                 .get_events(Event::other_build)
                 .at(0)
                 .text.starts_with("the host runs caravan 1.0"));
  BOOST_TEST(session[1].live->can_step());
}

BOOST_AUTO_TEST_CASE(invalid_calls_are_rejected) {
  const auto world = create_game_instance(define_small_realm());
  const auto other = create_game_instance(define_small_realm());
  BOOST_CHECK_THROW(LiveSession(*world, LiveRole::host, {.kept_steps = 0}), Error);
  LiveSession host(*world, LiveRole::host);
  BOOST_CHECK_THROW(host.outgoing(1), Error);
  host.add_peer(1);
  BOOST_CHECK_THROW(host.add_peer(1), Error);

  LiveSession second_host(*other, LiveRole::host);
  second_host.add_peer(0);
  host.receive(1, second_host.outgoing(0));
  BOOST_TEST(host.next_event().value().text.starts_with("guest 1: both peers are hosts"));

  world->step();
  BOOST_CHECK_THROW(host.step(), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
