// Rollback netcode: two players steer ships, and each receives the other's input four frames late.
// A live session checks the confirmed frames, and repairs a fault that is injected into the guest.

#include <array>
#include <deque>
#include <iostream>
#include <mka/diff/live.hpp>
#include <mka/game.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/verify.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/probe.hpp>
#include <mka/world.hpp>
#include <optional>

#include "session.hpp"

namespace {

constexpr std::size_t frame_count = 600;
constexpr std::size_t delay_frames = 4;
constexpr std::uint64_t fault_step = 300;

struct Ship : mka::Table<"ships"> {
  using Position = mka::Column<Ship, "place", std::int64_t>;
  using Speed = mka::Column<Ship, "speed", std::int64_t>;
};

struct Steer {
  std::int8_t thrust;

  static constexpr auto record = mka::describe("steer", "thrust");
};

std::shared_ptr<const mka::Rules> define_ships() {
  mka::Game game("ships");
  game.table<Ship::Position, Ship::Speed>({.rows = 2});
  game.command([](Steer command, mka::Now now, mka::WriteAny<Ship::Speed> speed) {
    speed[mka::Ref<Ship>{now.player}] += command.thrust;
    return true;
  });
  game.system(
      "fly", mka::Every::step,
      [](mka::Rows<Ship> ships, mka::Read<Ship::Speed> speed, mka::Write<Ship::Position> position) {
        for (auto ship : ships) position[ship] += speed[ship];
      });
  return std::move(game).finish();
}

std::int8_t make_input(std::size_t player, std::size_t frame) {
  return static_cast<std::int8_t>(static_cast<int>(frame / (7 + 4 * player) % 3) - 1);
}

std::array<mka::Command, 2> make_commands(const mka::World& world, rollback::Inputs inputs) {
  return {mka::make_command(*world.rules(), Steer{inputs[0]}, 0),
          mka::make_command(*world.rules(), Steer{inputs[1]}, 1)};
}

/// What one machine sends to the other in one frame.
struct Packet {
  std::optional<std::int8_t> input;
  mka::Bytes live_bytes;
};

/// One player's machine. Player 0 is the host. A saved state points to a checkpoint, which copies
/// only the changed data.
class Machine final : public rollback::Callbacks {
 public:
  Machine(const std::shared_ptr<const mka::Rules>& rules, std::size_t player)
      : world_(rules, 1),
        player_(player),
        live_(world_, player == 0 ? mka::LiveRole::host : mka::LiveRole::guest,
              {.step = [this](auto commands) { return run_step(commands); }}) {
    live_.add_peer(other_peer);
  }

  bool has_joined() const { return live_.can_step(); }

  /// Advances the game by a frame if there is an `input`, and returns the packet to send.
  Packet run_frame(std::optional<std::int8_t> input) {
    if (input) netcode_.advance(*input);
    const mka::ByteSpan bytes = live_.outgoing(other_peer);
    return {input, {bytes.begin(), bytes.end()}};
  }

  void receive_packet(const Packet& packet) {
    if (packet.input) netcode_.receive(*packet.input);
    live_.receive(other_peer, packet.live_bytes);
    while (const auto event = live_.next_event())
      std::cout << "Player " << player_ << ": " << event->text << '\n';
  }

  /// Prints the result, and returns whether the game ended at `expected_fingerprint`.
  bool finish_game(std::uint64_t expected_fingerprint) {
    recorder_.finish();
    // A replay runs only the frames that were not rolled back.
    mka::Player replay(mka::Recording(mka::memory_source(file_.bytes)), world_.rules());
    const bool has_diverged = !mka::verify(replay, {0, frame_count}).passed();
    std::cout << "Player " << player_ << " rolled back " << netcode_.rollback_count
              << " times, and ends at " << mka::hash_text(world_.fingerprint())
              << (has_diverged ? ". The recording shows the fault.\n"
                               : ". The recording replays.\n");
    return world_.fingerprint() == expected_fingerprint && live_.confirmed_step() == frame_count &&
           has_diverged == (player_ == 1);
  }

 private:
  using Checkpoint = std::shared_ptr<const mka::KeptState>;
  static constexpr mka::PeerId other_peer = 0;

  void save_game_state(unsigned char** buffer, int* checksum) override {
    *buffer = reinterpret_cast<unsigned char*>(new Checkpoint(world_.keep()));
    *checksum = static_cast<int>(world_.fingerprint());
  }
  // The session and the recorder detect the rollback themselves.
  void load_game_state(unsigned char* buffer) override {
    world_.restore(**reinterpret_cast<Checkpoint*>(buffer));
  }
  void free_buffer(unsigned char* buffer) override { delete reinterpret_cast<Checkpoint*>(buffer); }
  void advance_frame(rollback::Inputs inputs) override {
    live_.predict(make_commands(world_, inputs));
  }
  void confirm_frame(rollback::Inputs inputs) override {
    live_.step(make_commands(world_, inputs));
  }

  std::span<const mka::Outcome> run_step(std::span<const mka::Command> commands) {
    recorder_.begin_step(commands);
    const auto outcomes = world_.step(commands);
    if (player_ == 1 && world_.clock().step == fault_step)
      mka::probe_of(world_).poke(world_.schema().column_named("ships", "speed"), 0, 1);
    recorder_.end_step(outcomes);
    return outcomes;
  }

  mka::World world_;
  std::size_t player_;
  mka::MemorySink file_;
  mka::Recorder recorder_{file_, world_};
  mka::LiveSession live_;
  rollback::Session netcode_{*this, player_};
};

}  // namespace

int main() try {
  const auto rules = define_ships();
  Machine host(rules, 0);
  Machine guest(rules, 1);
  std::deque<std::array<Packet, 2>> in_flight;
  const auto run_frames = [&](std::optional<std::int8_t> host_input,
                              std::optional<std::int8_t> guest_input) {
    in_flight.push_back({host.run_frame(host_input), guest.run_frame(guest_input)});
    if (in_flight.size() <= delay_frames) return;
    host.receive_packet(in_flight.front()[1]);
    guest.receive_packet(in_flight.front()[0]);
    in_flight.pop_front();
  };
  while (!guest.has_joined()) run_frames({}, {});

  mka::World undelayed(rules, 1);
  for (std::size_t frame = 0; frame < frame_count; ++frame) {
    run_frames(make_input(0, frame), make_input(1, frame));
    undelayed.step(make_commands(undelayed, {make_input(0, frame), make_input(1, frame)}));
  }
  // The last input, its fingerprint and the confirmation each cross the network.
  for (std::size_t frame = 0; frame < 3 * (delay_frames + 1); ++frame) run_frames({}, {});

  const bool is_host_valid = host.finish_game(undelayed.fingerprint());
  const bool is_guest_valid = guest.finish_game(undelayed.fingerprint());
  std::cout << "Without delay, the game ends at " << mka::hash_text(undelayed.fingerprint())
            << ".\n";
  return is_host_valid && is_guest_valid ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
