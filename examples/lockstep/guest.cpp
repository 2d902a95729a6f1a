#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "peer.hpp"

namespace lockstep {
namespace {

class Guest {
 public:
  Guest(Player self, const Options& options) : peer_(self, options), options_(options) {}

  int run(std::uint16_t host_port) {
    peer_.network.connect_to_host(host_port);
    for (const pid_t parent = getppid(); getppid() == parent;) {
      const std::optional<NetworkEvent> network_event = peer_.network.poll();
      if (network_event && network_event->kind == NetworkEvent::Kind::disconnected) break;
      if (network_event && !handle_event(*network_event)) {
        if (peer_.recorder) peer_.recorder->finish();
        return 0;
      }
      if (!is_connected_) continue;
      while (const auto event = peer_.poll_event()) {
        if (event->kind == mka::LiveEvent::Kind::joined)
          next_input_step_ = event->step + input_delay + 1;
      }
      if (peer_.live->can_step()) run_received_steps();
      peer_.send_live_bytes(host);
      // The reply to the host's mismatch report is queued, and the repair cells have not arrived.
      if (options_.crash_in_repair && peer_.live->can_step() && peer_.live->is_busy()) {
        peer_.network.poll();
        std::_Exit(1);
      }
    }
    return 1;
  }

 private:
  /// Returns false when the host tells this guest to leave.
  bool handle_event(const NetworkEvent& network_event) {
    if (network_event.kind == NetworkEvent::Kind::connected) {
      peer_.live->add_peer(host);
      is_connected_ = true;
    } else if (network_event.channel == Channel::live) {
      peer_.live->receive(host, network_event.bytes);
    } else {
      Packet packet = peer_.decode_packet(network_event);
      if (packet.kind == Packet::Kind::step)
        commands_by_step_[packet.number] = std::move(packet.commands);
      if (packet.kind == Packet::Kind::finish) is_result_due_ = true;
      return packet.kind != Packet::Kind::leave;
    }
    return true;
  }

  void run_received_steps() {
    while (commands_by_step_.contains(peer_.get_step() + 1))
      peer_.live->step(commands_by_step_[peer_.get_step() + 1]);
    commands_by_step_.erase(commands_by_step_.begin(),
                            commands_by_step_.upper_bound(peer_.get_step()));
    for (; next_input_step_ <= std::min(peer_.get_step() + input_delay, options_.step_count);
         ++next_input_step_) {
      peer_.send(host, {Packet::Kind::input, next_input_step_, peer_.make_input(next_input_step_)});
    }
    if (is_result_due_ && peer_.get_step() == options_.step_count) {
      peer_.send(host, {Packet::Kind::result, peer_.world->fingerprint()});
      is_result_due_ = false;
    }
  }

  Peer peer_;
  const Options& options_;
  bool is_connected_ = false;
  bool is_result_due_ = false;
  std::map<std::uint64_t, std::vector<mka::Command>> commands_by_step_;
  std::uint64_t next_input_step_ = 0;
};

}  // namespace

int run_guest(Player self, std::uint16_t host_port, const Options& options) {
  return Guest(self, options).run(host_port);
}

}  // namespace lockstep
