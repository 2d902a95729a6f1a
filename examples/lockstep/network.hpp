#pragma once

#include <enet/enet.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mka/save/bytes.hpp>
#include <optional>

namespace lockstep {

/// Players are numbered from 0, which is the host.
using Player = std::uint32_t;
inline constexpr Player host = 0;

/// The game's own packets and the live session's bytes each have a reliable channel.
enum class Channel : std::uint8_t { game, live };

/// Simulated latency and packet loss.
struct NetworkConditions {
  std::chrono::milliseconds delay = {};  ///< One way.
  unsigned loss_percent = 0;             ///< Of datagrams, which ENet retransmits.
};

struct NetworkEvent {
  enum class Kind : std::uint8_t { connected, packet, disconnected };

  Kind kind = Kind::packet;
  Player from = 0;
  Channel channel = Channel::game;
  mka::Bytes bytes = {};
};

/// One player's ENet socket, on a free port of the loopback address.
class Network {
 public:
  Network(Player self, NetworkConditions conditions);
  ~Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  std::uint16_t get_port() const;
  void connect_to_host(std::uint16_t port);
  void remove_peer(Player player);

  void send(Player to, Channel channel, mka::ByteSpan bytes);
  /// Returns whether so many bytes are undelivered that a transfer should pause.
  bool is_congested() const { return undelivered_bytes_ > 1'000'000; }
  /// Sends the packets whose delay has elapsed, and waits up to 1 ms for an event.
  std::optional<NetworkEvent> poll();

 private:
  struct DelayedPacket {
    std::chrono::steady_clock::time_point due;
    Player to = 0;
    Channel channel = Channel::game;
    ENetPacket* packet = nullptr;
  };

  std::optional<Player> find_player(const ENetPeer* peer) const;

  Player self_;
  NetworkConditions conditions_;
  ENetHost* socket_ = nullptr;
  std::map<Player, ENetPeer*> peers_;
  std::deque<DelayedPacket> delayed_;
  std::size_t undelivered_bytes_ = 0;
};

}  // namespace lockstep
