#pragma once

#include <cstdint>
#include <memory>
#include <mka/cli/drill.hpp>
#include <mka/diff/live.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/command_wire.hpp>
#include <optional>
#include <string>
#include <vector>

#include "network.hpp"

namespace lockstep {

inline constexpr Player early_guest = 1;
inline constexpr Player late_guest = 2;
/// Input from step N runs in step N + `input_delay`, which hides the network latency.
inline constexpr std::uint64_t input_delay = 4;

struct Options {
  std::uint64_t pop_count = 100'000;
  std::uint64_t step_count = 200;
  std::optional<std::uint64_t> join_at = {};
  std::vector<std::string> pokes = {};
  NetworkConditions conditions = {};
  bool crash_in_repair = false;
  std::string ticket_directory = {};
  bool json = false;
};

/// A packet of the game's own protocol, which is independent of MKA.
struct Packet {
  enum class Kind : std::uint8_t {
    input,   ///< From a guest: its commands for the step `number`.
    step,    ///< From the host: all players' commands for the step `number`.
    finish,  ///< From the host: the last step is confirmed.
    result,  ///< From a guest: `number` is its last fingerprint.
    leave,   ///< From the host.
  };

  Kind kind = Kind::input;
  std::uint64_t number = 0;
  std::vector<mka::Command> commands = {};
};

std::unique_ptr<mka::Simulation> create_simulation(const Options& options, std::uint64_t seed);
std::vector<mka::cli::Poke> parse_pokes(const Options& options, const mka::Simulation& world);

/// What the host and the guests have in common: a world, its live session and a socket.
class Peer {
 public:
  Peer(Player self, const Options& options);

  std::uint64_t get_step() const { return world->clock().step; }
  /// Returns this player's commands for `step`. It replaces a user interface.
  std::vector<mka::Command> make_input(std::uint64_t step) const;

  void send(Player to, const Packet& packet);
  Packet decode_packet(const NetworkEvent& network_event) const;
  /// Sends the live session's pending bytes to the player `to`.
  void send_live_bytes(Player to);
  /// Logs the session's next event, and writes a ticket if it is a desync.
  std::optional<mka::LiveEvent> poll_event();

  const std::unique_ptr<mka::Simulation> world;
  Network network;
  std::optional<mka::LiveSession> live;
  std::optional<mka::Recorder> recorder;

 private:
  std::span<const mka::Outcome> run_step(std::span<const mka::Command> commands);
  std::string get_name() const;

  Player self_;
  const Options& options_;
  mka::CommandWire wire_;
  std::vector<mka::cli::Poke> pokes_;
};

/// Runs a guest until the session ends, and returns its exit code.
int run_guest(Player self, std::uint16_t host_port, const Options& options);

}  // namespace lockstep
