#include "network.hpp"

#include <mka/error.hpp>
#include <random>

namespace lockstep {
namespace {

constexpr std::size_t channel_count = 2;
constexpr enet_uint32 timeout_ms = 120'000;  // A busy process doesn't respond.

// ENet's hook for datagrams takes no context, and a process has one network.
unsigned loss_percent = 0;
std::minstd_rand loss_rng;  // NOLINT(cert-msc32-c,cert-msc51-cpp): each player seeds it.

int drop_random_datagrams(ENetHost* /*socket*/, ENetEvent* /*event*/) {
  return loss_rng() % 100 < loss_percent ? 1 : 0;
}

ENetAddress make_loopback_address(std::uint16_t port) {
  return {ENET_HOST_TO_NET_32(0x7F00'0001), port};
}

}  // namespace

Network::Network(Player self, NetworkConditions conditions) : self_(self), conditions_(conditions) {
  const ENetAddress any_port = make_loopback_address(0);
  if (enet_initialize() == 0) socket_ = enet_host_create(&any_port, 4, channel_count, 0, 0);
  if (socket_ == nullptr) {
    throw mka::Error(mka::ErrorKind::system, "no port could be opened on the loopback address");
  }
  loss_percent = conditions.loss_percent;
  loss_rng.seed(self + 1);
  socket_->intercept = drop_random_datagrams;
}

Network::~Network() {
  for (const DelayedPacket& delayed : delayed_) enet_packet_destroy(delayed.packet);
  enet_host_destroy(socket_);
  enet_deinitialize();
}

std::uint16_t Network::get_port() const { return socket_->address.port; }

void Network::connect_to_host(std::uint16_t port) {
  const ENetAddress address = make_loopback_address(port);
  peers_[host] = enet_host_connect(socket_, &address, channel_count, self_);
  enet_peer_timeout(peers_[host], 0, timeout_ms, timeout_ms);
}

void Network::remove_peer(Player player) {
  if (const auto entry = peers_.extract(player)) enet_peer_reset(entry.mapped());
}

void Network::send(Player to, Channel channel, mka::ByteSpan bytes) {
  if (bytes.empty()) return;
  ENetPacket* const packet =
      enet_packet_create(bytes.data(), bytes.size(), ENET_PACKET_FLAG_RELIABLE);
  undelivered_bytes_ += bytes.size();
  packet->userData = &undelivered_bytes_;
  packet->freeCallback = [](ENetPacket* done) {
    *static_cast<std::size_t*>(done->userData) -= done->dataLength;
  };
  delayed_.push_back({std::chrono::steady_clock::now() + conditions_.delay, to, channel, packet});
}

std::optional<Player> Network::find_player(const ENetPeer* peer) const {
  for (const auto& [player, known] : peers_) {
    if (known == peer) return player;
  }
  return std::nullopt;
}

std::optional<NetworkEvent> Network::poll() {
  while (!delayed_.empty() && delayed_.front().due <= std::chrono::steady_clock::now()) {
    const auto [due, to, channel, packet] = delayed_.front();
    delayed_.pop_front();
    const bool sent = peers_.contains(to) &&
                      enet_peer_send(peers_[to], static_cast<enet_uint8>(channel), packet) == 0;
    if (!sent) enet_packet_destroy(packet);
  }
  ENetEvent event;
  while (enet_host_service(socket_, &event, 1) > 0) {
    // A guest sends its player number when it connects.
    if (event.type == ENET_EVENT_TYPE_CONNECT && self_ == host) {
      peers_.emplace(event.data, event.peer);
      enet_peer_timeout(event.peer, 0, timeout_ms, timeout_ms);
    }
    NetworkEvent network_event{NetworkEvent::Kind::connected};
    if (event.type == ENET_EVENT_TYPE_DISCONNECT)
      network_event.kind = NetworkEvent::Kind::disconnected;
    if (event.type == ENET_EVENT_TYPE_RECEIVE) {
      const auto bytes = std::as_bytes(std::span(event.packet->data, event.packet->dataLength));
      network_event = {NetworkEvent::Kind::packet,
                       0,
                       static_cast<Channel>(event.channelID),
                       {bytes.begin(), bytes.end()}};
      enet_packet_destroy(event.packet);
    }
    if (const auto from = find_player(event.peer)) {
      network_event.from = *from;
      return network_event;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
