#include <mka/diff/live.hpp>
#include <utility>

#include "session/live_endpoint.hpp"

namespace mka {

LiveSession::LiveSession(Simulation& world, LiveRole role, LiveOptions options)
    : endpoint_(role == LiveRole::host ? diff::make_host_endpoint(world, std::move(options))
                                       : diff::make_guest_endpoint(world, std::move(options))) {}
LiveSession::LiveSession(LiveSession&&) noexcept = default;
LiveSession& LiveSession::operator=(LiveSession&&) noexcept = default;
LiveSession::~LiveSession() = default;

void LiveSession::add_peer(PeerId peer) { endpoint_->add_peer(peer); }
void LiveSession::remove_peer(PeerId peer) { endpoint_->remove_peer(peer); }
void LiveSession::receive(PeerId peer, ByteSpan bytes) { endpoint_->receive(peer, bytes); }

ByteSpan LiveSession::outgoing(PeerId peer, std::size_t budget) {
  return endpoint_->collect_output(peer, budget);
}

bool LiveSession::can_step() const { return endpoint_->can_step(); }

std::span<const Outcome> LiveSession::step(std::span<const Command> commands) {
  return endpoint_->step(commands);
}

std::uint64_t LiveSession::get_last_final_step() const { return endpoint_->get_current_step(); }
bool LiveSession::can_predict() const { return endpoint_->can_predict(); }

std::span<const Outcome> LiveSession::predict(std::span<const Command> commands) {
  return endpoint_->predict(commands);
}

std::optional<LiveEvent> LiveSession::next_event() { return endpoint_->pop_event(); }
std::uint64_t LiveSession::confirmed_step() const { return endpoint_->get_confirmed_step(); }
bool LiveSession::is_busy() const { return endpoint_->is_busy(); }

LiveTraffic LiveSession::traffic(PeerId peer) const {
  return endpoint_->get_connection(peer).frames.get_traffic();
}

}  // namespace mka
