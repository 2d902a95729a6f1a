#include "host.hpp"

#include <algorithm>
#include <map>

#include "guest_process.hpp"

namespace lockstep {
namespace {

Options disable_crash(Options options) {
  options.crash_in_repair = false;
  return options;
}

/// The host's state for one guest.
struct GuestSlot {
  GuestSlot(Player number, const Options& options) : player(number), process(number, options) {}

  Player player;
  GuestProcess process;
  bool is_connected = false;
  bool has_left = false;
  std::map<std::uint64_t, std::vector<mka::Command>> inputs;
};

class Host {
 public:
  explicit Host(const Options& options)
      : options_(options),
        guests_{GuestSlot(early_guest, options), GuestSlot(late_guest, disable_crash(options))},
        peer_(host, options) {
    summary_.joined_at[host] = 0;
  }

  Summary run() {
    guests_[0].process.send_host_port(peer_.network.get_port());
    while (!has_joined(guests_[0]) && !guests_[0].has_left) poll_network();
    for (;; poll_network()) {
      if (peer_.get_step() >= options_.join_at.value_or(options_.step_count / 3)) {
        guests_[1].process.send_host_port(peer_.network.get_port());
      }
      if (peer_.get_step() == options_.step_count) break;
      step_if_ready();
    }
    while (!is_true_for_all_guests([&](const GuestSlot& guest) { return has_joined(guest); }) ||
           !is_last_step_confirmed())
      poll_network();

    broadcast({Packet::Kind::finish});
    while (!is_true_for_all_guests(
        [&](const GuestSlot& guest) { return summary_.fingerprints[guest.player].has_value(); })) {
      poll_network();
    }
    broadcast({Packet::Kind::leave});
    while (!guests_[0].has_left || !guests_[1].has_left) poll_network();
    if (peer_.recorder) peer_.recorder->finish();
    summary_.fingerprints[host] = peer_.world->fingerprint();
    return summary_;
  }

 private:
  bool has_joined(const GuestSlot& guest) const {
    return summary_.joined_at[guest.player].has_value();
  }

  /// Returns whether `predicate` is true for every guest that has not left.
  template <class Predicate>
  bool is_true_for_all_guests(const Predicate& predicate) const {
    return std::ranges::all_of(
        guests_, [&](const GuestSlot& guest) { return guest.has_left || predicate(guest); });
  }

  bool is_last_step_confirmed() const {
    return peer_.live->confirmed_step() == options_.step_count && !peer_.live->is_busy();
  }

  void broadcast(const Packet& packet) {
    for (const GuestSlot& guest : guests_) {
      if (has_joined(guest) && !guest.has_left) peer_.send(guest.player, packet);
    }
  }

  /// Runs the next step if every guest's input for it has arrived.
  void step_if_ready() {
    const std::uint64_t step = peer_.get_step() + 1;
    const auto is_ready = [&](const GuestSlot& guest) {
      const std::optional<std::uint64_t>& joined = summary_.joined_at[guest.player];
      return !joined || step <= *joined + input_delay || guest.inputs.contains(step);
    };
    if (!is_true_for_all_guests(is_ready)) return;
    Packet packet{Packet::Kind::step, step, peer_.make_input(step)};
    for (GuestSlot& guest : guests_) {
      const auto input = guest.inputs.extract(step);
      if (!input) continue;
      packet.commands.insert(packet.commands.end(), input.mapped().begin(), input.mapped().end());
    }
    broadcast(packet);
    peer_.live->step(packet.commands);
  }

  /// Receives and sends the packets of one frame.
  void poll_network() {
    while (const std::optional<NetworkEvent> network_event = peer_.network.poll()) {
      const auto guest = std::ranges::find(guests_, network_event->from, &GuestSlot::player);
      if (guest != guests_.end() && !guest->has_left) handle_event(*guest, *network_event);
    }
    for (GuestSlot& guest : guests_) {
      if (guest.is_connected) peer_.send_live_bytes(guest.player);
      // On a real network, ENet's timeout would detect this.
      if (!guest.has_left && guest.process.has_ended()) remove_guest(guest);
    }
    while (const auto event = peer_.poll_event()) record_event(*event);
  }

  void handle_event(GuestSlot& guest, const NetworkEvent& network_event) {
    if (network_event.kind == NetworkEvent::Kind::connected) {
      peer_.live->add_peer(guest.player);
      guest.is_connected = true;
    } else if (network_event.kind == NetworkEvent::Kind::disconnected) {
      remove_guest(guest);
    } else if (network_event.channel == Channel::live) {
      peer_.live->receive(guest.player, network_event.bytes);
    } else if (Packet packet = peer_.decode_packet(network_event);
               packet.kind == Packet::Kind::input) {
      guest.inputs[packet.number] = std::move(packet.commands);
    } else {
      summary_.fingerprints[guest.player] = packet.number;
    }
  }

  void record_event(const mka::LiveEvent& event) {
    using Kind = mka::LiveEvent::Kind;
    if (event.kind == Kind::joined) summary_.joined_at[event.peer] = event.step;
    if (event.kind == Kind::repaired || event.kind == Kind::peer_repaired) ++summary_.repair_count;
    if (!summary_.first_desync) summary_.first_desync = event.desync;
    if (!event.error) return;
    summary_.errors.push_back(event.text);
    remove_guest(guests_[event.peer - 1]);
  }

  void remove_guest(GuestSlot& guest) {
    if (guest.is_connected) {
      const mka::LiveTraffic traffic = peer_.live->traffic(guest.player);
      summary_.traffic.check_bytes += traffic.check_bytes;
      summary_.traffic.join_bytes += traffic.join_bytes;
      summary_.traffic.repair_bytes += traffic.repair_bytes;
      peer_.live->remove_peer(guest.player);
    }
    peer_.network.remove_peer(guest.player);
    guest.is_connected = false;
    guest.has_left = true;
  }

  const Options& options_;
  std::array<GuestSlot, 2> guests_;
  Peer peer_;
  Summary summary_;
};

}  // namespace

Summary run_host(const Options& options) { return Host(options).run(); }

}  // namespace lockstep
