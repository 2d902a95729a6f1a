#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/detail/diff/summary.hpp>
#include <mka/diff/desync.hpp>
#include <mka/save/bytes.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <span>
#include <string>

// Verifies a multiplayer game while it runs, repairs a peer that diverged, and synchronizes a peer
// that joins. One peer is the host, and each guest communicates only with it. The game transports
// the bytes over its own reliable, ordered channel, and still exchanges its players' commands
// itself.
//
// A step is *final* once `step` has received its commands. Only final steps are checked, repaired
// and sent to a joining guest. A game with rollback netcode runs ahead of them with `predict`.

namespace mka {

namespace diff {
class LiveEndpoint;
}

/// Identifies a connection. The game chooses the values.
using PeerId = std::uint32_t;

enum class LiveRole : std::uint8_t { host, guest };

/// Selects the authoritative state when peers diverge.
enum class Authority : std::uint8_t {
  host,
  /// The host's state, unless more than half of all peers agree on another. Colluding guests can
  /// then replace the host's world.
  majority,
};

struct LiveOptions {
  /// Advances the world by one step. The default is `Simulation::step`. Pass a recorder's `step`
  /// here, since a repair simulates steps again.
  std::function<std::span<const Outcome>(std::span<const Command>)> step = {};
  /// Limits on the checkpoints of unconfirmed steps. A desync whose checkpoint has been evicted is
  /// still repaired, but its report has no cells. `kept_steps` also limits the predicted steps.
  std::uint64_t kept_steps = 64;
  std::uint64_t kept_bytes = 1'000'000'000;
  /// A peer that lags by more than this many steps, in its fingerprints or in a transfer, is
  /// dropped.
  std::uint64_t patience_steps = 10'000;
  /// A peer's state with more bytes of cells than this is rejected before any cell is received.
  std::uint64_t max_state_bytes = std::uint64_t{1} << 30;

  // Guests ignore the remaining options.
  Authority authority = Authority::host;
  /// A peer that requires more repairs than this within `repair_window` steps is disconnected with
  /// a `given_up` event.
  std::size_t max_repairs = 3;
  std::uint64_t repair_window = 1'000;
};

/// A desync between a guest and the host. Each pair holds the guest's, then the host's.
struct LiveDesync {
  Desync report;
  std::size_t local_run = 0;  ///< This peer's index in each pair.
  std::array<std::string, 2> builds = {};
  /// The fingerprints after the first divergent step. The other peer's is 0 if it disconnected
  /// before sending it.
  std::array<std::uint64_t, 2> fingerprints = {};
  /// The states after that step. Both are null if the report has no cells.
  std::array<std::shared_ptr<const StateView>, 2> states = {};
};

struct LiveEvent {
  enum class Kind : std::uint8_t {
    other_build,    ///< The peer has the same rules, content and mods, in another build.
    joined,         ///< The guest is at `step`, and requires the commands of all later steps.
    desync,         ///< `step` is the first divergent step.
    repaired,       ///< This world restored the peer's state of `step`, and continued from it.
    peer_repaired,  ///< The guest restored this peer's state.
    given_up,       ///< A peer diverges repeatedly, or cannot be repaired. The link is closed.
    dropped,        ///< The link is closed for another reason.
  };

  Kind kind = Kind::dropped;
  PeerId peer = 0;
  std::uint64_t step = 0;
  std::string text = {};  ///< One line for a log.
  std::shared_ptr<const LiveDesync> desync = {};
  std::optional<Error> error = {};  ///< The reason for closing the link.
};

/// The bytes that one link has transferred, summed over both directions.
struct LiveTraffic {
  std::uint64_t check_bytes = 0;
  std::uint64_t join_bytes = 0;
  std::uint64_t repair_bytes = 0;
};

/// One peer's endpoint. It starts no thread and reads no clock; use it from the thread that steps
/// the world.
class LiveSession {
 public:
  static constexpr std::size_t default_send_budget = std::size_t{256} << 10;

  /// `world` must outlive the session. A guest's world may be in any state of the game, such as a
  /// new game or an old save: joining transfers the cells in which the host's state differs. Throws
  /// `ErrorKind::usage` if `kept_steps` or `patience_steps` is outside [1, 2^32 - 1].
  LiveSession(Simulation& world, LiveRole role, LiveOptions options = {});
  LiveSession(LiveSession&&) noexcept;
  LiveSession& operator=(LiveSession&&) noexcept;
  ~LiveSession();

  /// Registers a newly opened connection. Throws `ErrorKind::usage` if `peer` is already
  /// registered, or if a guest already has its one connection, to the host.
  void add_peer(PeerId peer);
  /// Unregisters a connection that ended for any reason. An interrupted transfer leaves the world
  /// unchanged. This and the other functions that take a `peer` throw `ErrorKind::usage` if it is
  /// not registered.
  void remove_peer(PeerId peer);

  /// Processes `bytes` from `peer`, which may be split at any offset. A repair or a join happens
  /// during this call. Invalid bytes close the link with an event; only a failure of this peer's
  /// own step is thrown.
  void receive(PeerId peer, ByteSpan bytes);
  /// Returns the bytes to send to `peer`, valid until the next call. Call it once per frame: only
  /// this call advances a transfer, by about `budget` bytes and 1 to 2 ms of work. Fingerprints are
  /// sent even if `budget` is 0.
  ByteSpan outgoing(PeerId peer, std::size_t budget = default_send_budget);

  /// Returns false for a guest that has not joined yet.
  bool can_step() const;
  /// Runs the step after `get_last_final_step()`, and returns the outcomes of `commands`. Call it
  /// instead of `Simulation::step`. Throws `ErrorKind::usage` unless `can_step()`.
  ///
  /// If that step was predicted with equal `commands`, it becomes final and the world is unchanged.
  /// If it was predicted with others, the world is first rolled back, and all predictions are lost.
  std::span<const Outcome> step(std::span<const Command> commands = {});
  /// Returns the last step that was not predicted. Without predictions, it is the world's step.
  std::uint64_t get_last_final_step() const;

  /// Returns whether `can_step()` is true, the game is restorable, and fewer than `kept_steps`
  /// steps are predicted.
  bool can_predict() const;
  /// Advances the world by one unchecked step, and returns the outcomes of the predicted
  /// `commands`. Throws `ErrorKind::usage` unless `can_predict()`.
  ///
  /// The game may itself restore the world to `get_last_final_step()` or a predicted step, which
  /// discards the later predictions.
  std::span<const Outcome> predict(std::span<const Command> commands = {});

  /// Removes and returns the oldest pending event, or std::nullopt if there is none.
  std::optional<LiveEvent> next_event();
  /// Returns the last step on which all peers are known to agree.
  std::uint64_t confirmed_step() const;
  /// Returns whether a join, a repair or the analysis of a desync is in progress on any link.
  bool is_busy() const;
  /// Returns the bytes transferred so far on the link to `peer`.
  LiveTraffic traffic(PeerId peer) const;

 private:
  std::unique_ptr<diff::LiveEndpoint> endpoint_;
};

}  // namespace mka
