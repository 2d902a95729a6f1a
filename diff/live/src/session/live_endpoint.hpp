#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mka/diff/live.hpp>
#include <optional>
#include <string>
#include <vector>

#include "session/exchange.hpp"

namespace mka::diff {

/// The link between a guest and its host, from either end.
struct Connection {
  PeerId peer = 0;
  Framing frames = {};
  std::optional<Identity> identity = {};  ///< The peer's identity, once its `Hello` has arrived.
  std::optional<Exchange> exchange = {};
  bool has_joined = false;
  bool is_closed = false;
};

/// The logic that host and guest share: handshake, state transfer, desync reports and closing.
class LiveEndpoint {
 public:
  LiveEndpoint(Simulation& world, LiveRole role, LiveOptions options);
  virtual ~LiveEndpoint() = default;
  LiveEndpoint(const LiveEndpoint&) = delete;
  LiveEndpoint& operator=(const LiveEndpoint&) = delete;

  void add_peer(PeerId peer);
  void remove_peer(PeerId peer);
  void receive(PeerId peer, ByteSpan bytes);
  ByteSpan collect_output(PeerId peer, std::size_t budget);
  std::span<const Outcome> step(std::span<const Command> commands);
  std::span<const Outcome> predict(std::span<const Command> commands);
  std::optional<LiveEvent> pop_event();
  /// Throws a usage error for a peer that was not added.
  Connection& get_connection(PeerId peer);

  virtual bool can_step() const = 0;
  bool can_predict() const { return can_step() && timeline_.can_predict(); }
  virtual bool is_busy() const = 0;
  /// Returns the last final step. The endpoints never see a predicted one.
  std::uint64_t get_current_step() const { return timeline_.get_current_step(); }
  std::uint64_t get_confirmed_step() const { return confirmed_step_; }

 protected:
  virtual Connection* find_connection(PeerId peer) = 0;
  virtual Connection& create_connection(PeerId peer) = 0;
  virtual void erase_connection(PeerId peer) = 0;
  /// These two receive a compatible peer's frames, except those of a cell transfer.
  virtual void handle_hello(Connection& link, const live::HelloT& hello) = 0;
  virtual void handle_frame(Connection& link, const LiveFrame& frame) = 0;
  /// Queues further output for `link`, up to about `budget` pending bytes.
  virtual void queue_output(Connection& /*link*/, std::size_t /*budget*/) {}
  virtual std::span<const Outcome> run_step(std::span<const Command> commands) = 0;
  /// Advances the endpoint's state machine after input, output or a step.
  virtual void update() = 0;

  Simulation& get_world() const { return timeline_.get_world(); }
  const LiveOptions& get_options() const { return options_; }
  Timeline& get_timeline() { return timeline_; }
  const Timeline& get_timeline() const { return timeline_; }
  void set_confirmed_step(std::uint64_t step) { confirmed_step_ = step; }

  /// Returns "guest 2" or "the host".
  std::string format_peer_name(const Connection& link) const;
  void emit_event(LiveEvent::Kind kind, const Connection& link, std::uint64_t step,
                  std::string text);
  void start_fetch(Connection& link, const live::OutlineT& manifest,
                   std::shared_ptr<const KeptState> base, const Digest& base_digest);
  /// Restores the state that `exchange` fetched. If that is invalid, throws and leaves the world
  /// unchanged.
  void restore_fetched(const Exchange& exchange);
  /// Emits the `desync` event for the mismatch on `link`, at most once.
  void report_desync(Connection& link);
  /// Closes `link`, and reports `error` to the peer and, as an event of `kind`, to the game.
  void close_connection(Connection& link, const Error& error,
                        LiveEvent::Kind kind = LiveEvent::Kind::dropped);

 private:
  void require_joined() const;
  void dispatch_frame(Connection& link, LiveFrame frame);
  void validate_hello(Connection& link, const live::HelloT& hello);
  void end_fetch(Connection& link);
  void mark_closed(Connection& link, const Error& error, LiveEvent::Kind kind);

  LiveRole role_;
  LiveOptions options_;
  Timeline timeline_;
  std::uint64_t confirmed_step_ = 0;
  std::deque<LiveEvent> events_;
  std::vector<Outcome> outcomes_;
};

std::unique_ptr<LiveEndpoint> make_host_endpoint(Simulation& world, LiveOptions options);
std::unique_ptr<LiveEndpoint> make_guest_endpoint(Simulation& world, LiveOptions options);

}  // namespace mka::diff
