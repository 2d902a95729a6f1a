#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mka/diff/live.hpp>
#include <mka/replay/recorder.hpp>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "session/framing.hpp"

namespace mka::test {

using GamePtr = std::shared_ptr<const Definition>;
GamePtr define_corpus_game(const std::string& name, const Settings& settings);

/// One direction of a fake connection. It delays the bytes, and splits them at random.
struct FakePipe {
  /// These simulate a misbehaving peer. They edit a frame or a packed message before its checksum
  /// is computed.
  std::function<void(diff::LiveFrame&)> edit_frame = {};
  std::function<void(Bytes&)> edit_message = {};
  /// Simulates a faulty channel. The second argument is the stream offset of the first byte.
  std::function<void(Bytes&, std::uint64_t)> corrupt_bytes = {};
  bool is_stalled = false;

  std::uint64_t sent_byte_count = 0;
  std::deque<std::pair<std::uint64_t, Bytes>> in_flight = {};
  diff::Framing relay = {};
};

struct TestPeer {
  std::unique_ptr<Simulation> world = {};
  MemorySink recording = {};
  std::optional<Recorder> recorder = {};
  std::optional<LiveSession> live = {};
  std::vector<LiveEvent> events = {};
  /// `edit_commands` is called before each step, and `after_step` after it.
  std::function<void(std::uint64_t step, std::vector<Command>&)> edit_commands = {};
  std::function<void(Simulation&)> after_step = {};

  // A guest's link.
  bool is_connected = false;
  FakePipe to_host = {};
  FakePipe from_host = {};

  std::vector<LiveEvent> get_events(LiveEvent::Kind kind) const;
  std::size_t count_events(LiveEvent::Kind kind) const { return get_events(kind).size(); }
  const LiveDesync& get_first_desync() const {
    return *get_events(LiveEvent::Kind::desync).at(0).desync;
  }
  /// Returns the message of the first error event, or an empty string.
  std::string get_error_message() const;
  /// Adds 1 to the cell after each of `steps`.
  void schedule_pokes(const std::vector<std::uint64_t>& steps, const std::string& table,
                      const std::string& column, std::size_t row);
};

struct SessionFixtureOptions {
  LiveOptions live = {};
  std::uint64_t delay = 2;  ///< In ticks, one way.
  std::size_t budget = LiveSession::default_send_budget;
  unsigned seed = 1;  ///< Seeds the splitting of bytes.
  bool is_recording = false;
};

/// A host and its guests in one process. A separate reference run of the game supplies the commands
/// and the expected fingerprints. Peer 0 is the host.
class SessionFixture {
 public:
  static constexpr std::uint64_t game_seed = 7;

  explicit SessionFixture(GamePtr game, SessionFixtureOptions options = {});

  /// Connects a guest with `world`, or with a new game like the host's if it is null.
  TestPeer& add_guest(std::unique_ptr<Simulation> world = nullptr);
  /// Adds `guest_count` guests, and waits until they have joined.
  void start_with_guests(std::size_t guest_count);
  void connect(std::size_t peer_index);
  /// Closes the link of a guest, and discards the bytes in flight.
  void disconnect(std::size_t peer_index);

  /// Steps the host if `should_step`, advances the guests to its step, and transfers bytes.
  void tick(bool should_step);
  void run_steps(std::uint64_t step_count);
  /// Ticks without stepping until no peer sends any more.
  void run_until_idle();

  /// If set, `tick` calls it for each peer that can step, in place of the lockstep loop.
  std::function<void(std::size_t peer_index)> advance_peer;

  const std::vector<Command>& get_commands(std::uint64_t step) const {
    return commands_.at(static_cast<std::size_t>(step));
  }
  std::uint64_t get_reference_step() const { return reference_->clock().step; }
  TestPeer& operator[](std::size_t peer) { return peers_.at(peer); }
  TestPeer& get_host() { return peers_[0]; }
  std::uint64_t get_step() const { return peers_[0].world->clock().step; }
  std::uint64_t get_expected_fingerprint(std::uint64_t step) const {
    return fingerprints_.at(step);
  }
  /// Returns whether the peer is at the host's step and has the expected fingerprint.
  bool is_in_sync(std::size_t peer_index) const;
  std::uint64_t get_tick_count() const { return tick_count_; }

 private:
  TestPeer& create_peer(std::unique_ptr<Simulation> world, LiveRole role);
  void step(TestPeer& peer);
  void send(ByteSpan bytes, FakePipe& pipe);
  void deliver(FakePipe& pipe, LiveSession& to, PeerId from);

  GamePtr game_;
  SessionFixtureOptions options_;
  std::mt19937 rng_;
  std::unique_ptr<Simulation> reference_;
  std::vector<std::vector<Command>> commands_;  // By step.
  std::vector<std::uint64_t> fingerprints_;
  std::deque<TestPeer> peers_;
  std::uint64_t tick_count_ = 0;
  std::uint64_t last_send_tick_ = 0;
};

}  // namespace mka::test
