#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <map>
#include <mka/attach.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/probe.hpp>
#include <random>
#include <string>

#include "live_games.hpp"

namespace mka::test {
namespace {

struct FaultCell {
  std::string table;
  std::string column;
};

/// Three peers whose commands arrive late and at random. Each predicts up to the reference's step,
/// correctly or not, and sometimes restores an earlier prediction itself. One simulation of one
/// step gets a fault, which is a desync only if that simulation is not rolled back.
class PredictingPeers {
 public:
  PredictingPeers(const GamePtr& game, FaultCell fault_cell, unsigned seed)
      : rng_(seed),
        session_(game, {.live = {.authority = Authority::majority},
                        .delay = seed % 4,
                        .seed = seed,
                        .is_recording = true}),
        fault_cell_(std::move(fault_cell)),
        faulty_peer_(seed % 3),
        max_input_delay_(1 + draw_below(6)) {
    session_.advance_peer = [this](std::size_t index) { advance_peer(index); };
    session_.start_with_guests(1);
    session_.run_steps(3 + draw_below(5));
    session_.add_guest(create_game_instance(game, SessionFixture::game_seed + 1));
    while (!session_[2].live->can_step()) session_.tick(true);
    session_.run_steps(2 * max_input_delay_);

    session_[faulty_peer_].after_step = [this](Simulation& world) { observe_step(world); };
    for (std::uint64_t tick = 0; tick < 30; ++tick) {
      if (tick == 2) has_pending_fault_ = true;
      session_.tick(true);
      for (std::size_t index = 0; index < 3; ++index)
        BOOST_TEST_REQUIRE(session_[index].world->clock().step == session_.get_reference_step());
    }
    max_input_delay_ = 0;
    session_.run_until_idle();
  }

  bool has_desync() const { return expected_step_.has_value(); }

  void check_peers() {
    for (std::size_t index = 0; index < 3; ++index) {
      BOOST_TEST_INFO_SCOPE("peer " << index << ", faulty peer " << faulty_peer_);
      TestPeer& peer = session_[index];
      BOOST_TEST(peer.get_error_message() == "");
      BOOST_TEST(session_.is_in_sync(index));
      BOOST_TEST(peer.live->confirmed_step() == session_.get_reference_step());
      const bool is_repaired = has_desync() && index == faulty_peer_;
      BOOST_TEST(peer.count_events(Event::repaired) == (is_repaired ? 1U : 0U));
      // The host reports the desync of each guest that differs from it.
      const bool is_affected = has_desync() && (faulty_peer_ == 0 || index == 0 || is_repaired);
      BOOST_TEST((peer.count_events(Event::desync) > 0) == is_affected);
      for (const LiveEvent& event : peer.get_events(Event::desync)) check_desync(event);
      check_recording(peer);
    }
  }

 private:
  std::uint64_t draw_below(std::uint64_t limit) { return rng_() % limit; }

  void observe_step(Simulation& world) {
    if (has_pending_fault_ && draw_below(3) == 0) {
      has_pending_fault_ = false;
      probe_of(world).poke(world.schema().column_named(fault_cell_.table, fault_cell_.column), 0,
                           1);
    }
    last_fingerprints_[world.clock().step] = world.fingerprint();
  }

  void advance_peer(std::size_t index) {
    TestPeer& peer = session_[index];
    LiveSession& live = *peer.live;
    auto& checkpoints = checkpoints_.at(index);
    const std::uint64_t now = session_.get_reference_step();
    if (draw_below(4) == 0) {
      const auto saved = checkpoints.find(live.get_last_final_step() + draw_below(3));
      if (saved != checkpoints.end() && saved->first < peer.world->clock().step)
        peer.world->restore(*saved->second);
    }
    const std::uint64_t known_step = now - std::min(now, draw_below(max_input_delay_ + 1));
    while (live.get_last_final_step() < known_step) {
      const std::uint64_t step = live.get_last_final_step() + 1;
      live.step(session_.get_commands(step));
      const auto result = last_fingerprints_.find(step);
      if (index == faulty_peer_ && !expected_step_ && result != last_fingerprints_.end() &&
          result->second != session_.get_expected_fingerprint(step))
        expected_step_ = step;
    }
    for (std::uint64_t step = peer.world->clock().step + 1; step <= now; ++step) {
      // The commands of step 0 are empty.
      const std::array<std::uint64_t, 5> sources{step, step, step, step - 1, 0};
      live.predict(session_.get_commands(sources.at(rng_() % sources.size())));
      checkpoints[step] = peer.world->keep();
    }
  }

  void check_desync(const LiveEvent& event) const {
    BOOST_TEST(event.step == expected_step_.value_or(0));
    MemorySink ticket;
    write_ticket(*event.desync, nullptr, ticket);
    const Desync report = read_ticket(memory_source(ticket.bytes)).desync.report;
    BOOST_TEST_REQUIRE(report.columns.size() == 1U);
    BOOST_TEST(report.columns[0].get_name() == fault_cell_.table + "." + fault_cell_.column);
    BOOST_TEST(report.columns[0].cell_count == 1U);
    BOOST_TEST(!event.desync->report.has_note(NoteKind::other_commands));
  }

  /// Each step that was not rolled back must be the reference's, or be replaced by it.
  void check_recording(TestPeer& peer) const {
    peer.recorder->finish();
    const Recording recording(memory_source(peer.recording.bytes));
    BOOST_TEST(recording.get_last_step() == session_.get_reference_step());
    for (std::uint64_t step = recording.get_last_step(); step > recording.get_first_step(); --step)
      BOOST_TEST(recording.get_fingerprint(step) == session_.get_expected_fingerprint(step));
  }

  std::mt19937 rng_;
  SessionFixture session_;
  FaultCell fault_cell_;
  std::size_t faulty_peer_;
  std::uint64_t max_input_delay_;
  std::array<std::map<std::uint64_t, std::shared_ptr<const KeptState>>, 3> checkpoints_;
  bool has_pending_fault_ = false;
  /// By step: the result of the faulty peer's latest simulation.
  std::map<std::uint64_t, std::uint64_t> last_fingerprints_;
  std::optional<std::uint64_t> expected_step_;
};

void check_random_sessions(const GamePtr& game, const FaultCell& fault_cell, unsigned seed_count) {
  unsigned desync_count = 0;
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    PredictingPeers peers(game, fault_cell, seed);
    peers.check_peers();
    if (peers.has_desync()) ++desync_count;
  }
  BOOST_TEST(desync_count > 0U);
  BOOST_TEST(desync_count < seed_count);
}

struct SingleHost {
  GamePtr game = define_caravan_game({.has_commands = true});
  std::unique_ptr<Simulation> world = create_game_instance(game);
  std::vector<Command> reload{input_for(*game, "reload", std::array{std::byte{5}})};
  std::size_t simulation_count = 0;
  LiveSession live{*world,
                   LiveRole::host,
                   {.step =
                        [this](std::span<const Command> commands) {
                          ++simulation_count;
                          return world->step(commands);
                        },
                    .kept_steps = 3}};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(prediction)

BOOST_AUTO_TEST_CASE(exactly_the_faults_in_final_steps_are_desyncs_in_an_attached_game) {
  check_random_sessions(define_caravan_game({.has_commands = true}), {"camels", "load"}, 24);
}

BOOST_AUTO_TEST_CASE(exactly_the_faults_in_final_steps_are_desyncs_on_the_engine) {
  check_random_sessions(define_small_realm(), {"pops", "wealth"}, 6);
}

BOOST_FIXTURE_TEST_CASE(a_correct_prediction_is_not_simulated_again, SingleHost) {
  live.predict(reload);
  live.predict();
  BOOST_TEST(live.confirmed_step() == 0U);
  BOOST_TEST(live.step(reload).size() == 1U);
  BOOST_TEST(simulation_count == 2U);
  BOOST_TEST(live.get_last_final_step() == 1U);
  BOOST_TEST(world->clock().step == 2U);
}

BOOST_FIXTURE_TEST_CASE(a_misprediction_rolls_back_the_later_predictions, SingleHost) {
  live.predict();
  live.predict();
  live.step(reload);
  const auto expected = create_game_instance(game);
  expected->step(reload);
  BOOST_TEST(world->fingerprint() == expected->fingerprint());
}

BOOST_FIXTURE_TEST_CASE(at_most_kept_steps_are_predicted, SingleHost) {
  while (live.can_predict()) live.predict();
  BOOST_TEST(world->clock().step == 3U);
  BOOST_CHECK_THROW(live.predict(), Error);
  live.step();
  BOOST_TEST(live.can_predict());
}

BOOST_FIXTURE_TEST_CASE(a_restore_of_a_step_before_the_last_final_one_is_rejected, SingleHost) {
  const auto start = world->keep();
  live.step();
  live.predict();
  world->restore(*start);
  BOOST_CHECK_THROW(live.predict(), Error);
  BOOST_CHECK_THROW(live.step(), Error);
}

BOOST_FIXTURE_TEST_CASE(the_error_for_a_rollback_of_a_final_step_names_predict, SingleHost) {
  const auto start = world->keep();
  live.step();
  world->restore(*start);
  BOOST_CHECK_EXCEPTION(live.step(reload), Error, [](const Error& error) {
    return std::string(error.what()).contains("requires predict()");
  });
}

BOOST_AUTO_TEST_CASE(a_game_that_cannot_restore_cannot_predict) {
  const auto world = create_game_instance(define_caravan_game({.is_restorable = false}));
  LiveSession live(*world, LiveRole::host);
  BOOST_TEST(!live.can_predict());
  BOOST_CHECK_THROW(live.predict(), Error);
}

BOOST_AUTO_TEST_CASE(a_guest_reconnects_from_its_last_final_step) {
  SessionFixture session(define_caravan_game({.has_commands = true}));
  session.start_with_guests(1);
  session.run_steps(4);
  session[1].live->predict();
  session.disconnect(1);
  session.connect(1);
  BOOST_TEST(session[1].world->clock().step == 4U);
  BOOST_TEST(!session[1].live->can_predict());
  session.run_steps(12);
  session.run_until_idle();
  BOOST_TEST(session.is_in_sync(1));
  BOOST_TEST(session[1].count_events(Event::desync) == 0U);
}

BOOST_AUTO_TEST_CASE(a_repair_from_a_later_checkpoint_retains_the_predictions_after_it) {
  // Only the last final step has a checkpoint, and the host's is later than the guest's.
  SessionFixture session(define_caravan_game({.has_commands = true}),
                         {.live = {.kept_bytes = 1}, .delay = 1, .is_recording = true});
  std::uint64_t guest_lag = 10;
  session.advance_peer = [&](std::size_t index) {
    LiveSession& live = *session[index].live;
    const std::uint64_t now = session.get_reference_step();
    while (live.get_last_final_step() + (index == 0 ? 0 : guest_lag) < now)
      live.step(session.get_commands(live.get_last_final_step() + 1));
    while (session[index].world->clock().step < now) live.predict();
  };
  session.start_with_guests(1);
  session[1].schedule_pokes({3}, "camels", "load", 0);
  for (int tick = 0; tick < 30; ++tick) {
    session.tick(true);
    BOOST_TEST_REQUIRE(session[1].world->clock().step == session.get_reference_step());
  }
  guest_lag = 0;
  session.run_until_idle();
  BOOST_TEST(session[1].get_first_desync().report.step == 3U);
  BOOST_TEST_REQUIRE(session[1].count_events(Event::repaired) == 1U);
  BOOST_TEST(session[1].get_events(Event::repaired)[0].step > 10U);
  BOOST_TEST(session.is_in_sync(1));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test
