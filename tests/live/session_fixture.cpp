#include "session_fixture.hpp"

#include <algorithm>
#include <games.hpp>
#include <mka/state/probe.hpp>
#include <stdexcept>
#include <utility>

namespace mka::test {
namespace {

Bytes relay_frames(ByteSpan bytes, FakePipe& pipe) {
  pipe.relay.add_input(bytes);
  while (auto frame = pipe.relay.read_frame()) {
    if (pipe.edit_frame) pipe.edit_frame(*frame);
    if (frame->kind == diff::LiveFrame::Kind::check) pipe.relay.send_check(frame->number);
    if (frame->kind == diff::LiveFrame::Kind::confirm)
      pipe.relay.send_confirm(frame->number & 0xFF);
    if (frame->kind != diff::LiveFrame::Kind::message) continue;
    Bytes packed = diff::pack_live_message(std::move(frame->body));
    if (pipe.edit_message) pipe.edit_message(packed);
    if (!packed.empty()) pipe.relay.send_message(packed);
  }
  const ByteSpan out = pipe.relay.flush_output();
  return {out.begin(), out.end()};
}

}  // namespace

GamePtr define_corpus_game(const std::string& name, const Settings& settings) {
  return Catalog{corpus::list_games()}.define(name, settings);
}

std::vector<LiveEvent> TestPeer::get_events(LiveEvent::Kind kind) const {
  std::vector<LiveEvent> found = events;
  std::erase_if(found, [&](const LiveEvent& event) { return event.kind != kind; });
  return found;
}

std::string TestPeer::get_error_message() const {
  for (const LiveEvent& event : events) {
    if (event.error) return event.error->what();
  }
  return {};
}

void TestPeer::schedule_pokes(const std::vector<std::uint64_t>& steps, const std::string& table,
                              const std::string& column, std::size_t row) {
  after_step = [=](Simulation& game) {
    if (!std::ranges::contains(steps, game.clock().step)) return;
    probe_of(game).poke(game.schema().column_named(table, column), row, 1);
  };
}

SessionFixture::SessionFixture(GamePtr game, SessionFixtureOptions options)
    : game_(std::move(game)),
      options_(std::move(options)),
      rng_(options_.seed),
      reference_(game_->create(game_seed, {.threads = 1})),
      commands_(1),
      fingerprints_{reference_->fingerprint()} {
  create_peer(nullptr, LiveRole::host);
}

TestPeer& SessionFixture::create_peer(std::unique_ptr<Simulation> world, LiveRole role) {
  TestPeer& peer = peers_.emplace_back();
  peer.world = world ? std::move(world) : game_->create(game_seed, {.threads = 1});
  if (options_.is_recording) peer.recorder.emplace(peer.recording, *peer.world);
  LiveOptions live = options_.live;
  live.step = [&peer](std::span<const Command> commands) {
    if (peer.recorder) peer.recorder->begin_step(commands);
    const auto outcomes = peer.world->step(commands);
    if (peer.after_step) peer.after_step(*peer.world);
    if (peer.recorder) peer.recorder->end_step(outcomes);
    return outcomes;
  };
  peer.live.emplace(*peer.world, role, std::move(live));
  return peer;
}

TestPeer& SessionFixture::add_guest(std::unique_ptr<Simulation> world) {
  TestPeer& peer = create_peer(std::move(world), LiveRole::guest);
  connect(peers_.size() - 1);
  return peer;
}

void SessionFixture::start_with_guests(std::size_t guest_count) {
  for (std::size_t guest = 0; guest < guest_count; ++guest) add_guest();
  run_until_idle();
}

void SessionFixture::connect(std::size_t peer_index) {
  peers_[peer_index].to_host = FakePipe();
  peers_[peer_index].from_host = FakePipe();
  peers_[peer_index].is_connected = true;
  peers_[peer_index].live->add_peer(0);
  get_host().live->add_peer(static_cast<PeerId>(peer_index));
}

void SessionFixture::disconnect(std::size_t peer_index) {
  peers_[peer_index].is_connected = false;
  peers_[peer_index].live->remove_peer(0);
  get_host().live->remove_peer(static_cast<PeerId>(peer_index));
}

void SessionFixture::step(TestPeer& peer) {
  const std::uint64_t step = peer.world->clock().step + 1;
  std::vector<Command> commands = get_commands(step);
  if (peer.edit_commands) peer.edit_commands(step, commands);
  peer.live->step(commands);
}

void SessionFixture::send(ByteSpan bytes, FakePipe& pipe) {
  // Every pipe relays, so that a test can start to edit frames at any time.
  Bytes sent = relay_frames(bytes, pipe);
  if (sent.empty()) return;
  const std::uint64_t position =
      std::exchange(pipe.sent_byte_count, pipe.sent_byte_count + sent.size());
  if (pipe.corrupt_bytes) pipe.corrupt_bytes(sent, position);
  pipe.in_flight.emplace_back(tick_count_ + options_.delay, std::move(sent));
  last_send_tick_ = tick_count_;
}

void SessionFixture::deliver(FakePipe& pipe, LiveSession& to, PeerId from) {
  while (!pipe.is_stalled && !pipe.in_flight.empty() &&
         pipe.in_flight.front().first <= tick_count_) {
    const Bytes bytes = std::move(pipe.in_flight.front().second);
    pipe.in_flight.pop_front();
    for (ByteSpan rest = bytes; !rest.empty();) {
      const std::size_t max_length = rng_() % 2 == 0 ? 3 : 5'000;
      const std::size_t count = std::min<std::size_t>(rest.size(), 1 + rng_() % max_length);
      to.receive(from, rest.first(count));
      rest = rest.subspan(count);
    }
  }
}

void SessionFixture::tick(bool should_step) {
  ++tick_count_;
  if (should_step) {
    const std::span<const Command> commands = reference_->ask_bots();
    reference_->step(commands_.emplace_back(commands.begin(), commands.end()));
    fingerprints_.push_back(reference_->fingerprint());
    if (!advance_peer) step(get_host());
  }
  if (advance_peer) advance_peer(0);
  for (std::size_t index = 1; index < peers_.size(); ++index) {
    TestPeer& peer = peers_[index];
    const auto peer_id = static_cast<PeerId>(index);
    if (advance_peer && peer.live->can_step()) advance_peer(index);
    while (!advance_peer && peer.live->can_step() && peer.world->clock().step < get_step())
      step(peer);
    if (!peer.is_connected) continue;
    deliver(peer.from_host, *peer.live, 0);
    deliver(peer.to_host, *get_host().live, peer_id);
    send(peer.live->outgoing(0, options_.budget), peer.to_host);
    send(get_host().live->outgoing(peer_id, options_.budget), peer.from_host);
  }
  for (TestPeer& peer : peers_) {
    while (auto event = peer.live->next_event()) peer.events.push_back(std::move(*event));
  }
}

void SessionFixture::run_steps(std::uint64_t step_count) {
  for (std::uint64_t step = 0; step < step_count; ++step) tick(true);
}

void SessionFixture::run_until_idle() {
  // A sender may scan several batches of equal cells before it has any output.
  constexpr std::uint64_t idle_tick_count = 8;
  last_send_tick_ = tick_count_;
  for (const std::uint64_t start = tick_count_;
       tick_count_ < last_send_tick_ + options_.delay + idle_tick_count;) {
    if (tick_count_ > start + 100'000)
      throw std::runtime_error("the peers still send after 100,000 ticks");
    tick(false);
  }
}

bool SessionFixture::is_in_sync(std::size_t peer_index) const {
  const Simulation& world = *peers_.at(peer_index).world;
  return world.clock().step == get_step() &&
         world.fingerprint() == get_expected_fingerprint(get_step()) &&
         compute_digest(world, world.workers()).fingerprint == world.fingerprint();
}

}  // namespace mka::test
