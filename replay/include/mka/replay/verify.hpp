#pragma once

#include <cstdint>
#include <mka/replay/player.hpp>
#include <optional>

namespace mka {

/// The steps after the state `from`, up to the state `to`.
struct StepRange {
  std::uint64_t from = 0;
  std::uint64_t to = 0;

  std::uint64_t get_step_count() const { return to - from; }
  friend bool operator==(StepRange, StepRange) = default;
};

/// Throws `ErrorKind::usage` if `range` is reversed or not within `recording`.
void require_step_range(const Recording& recording, StepRange range);
/// Throws `ErrorKind::damaged` if `recording` has no complete step, so that no check passes
/// vacuously.
void require_steps(const Recording& recording);

inline constexpr std::uint64_t max_shards = 1'000'000;

/// Shard number `index` of `count`, starting at 1.
struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

/// Returns the subrange of `range` for `shard`. Shards partition the range at keyframes, so some
/// are empty if there are few keyframes. Throws `ErrorKind::usage` for an invalid `range` or
/// `shard`.
StepRange compute_shard_range(const Recording& recording, StepRange range, Shard shard);

/// The result of `verify`. `step` is the last replayed step, and all earlier steps passed.
struct Verification {
  std::uint64_t step = 0;
  std::uint64_t fingerprint = 0;         ///< As replayed.
  std::uint64_t checked_step_count = 0;  ///< Within the range, including a divergent step.
  std::optional<Divergence> divergence = {};
  std::optional<BrokenInvariant> broken_invariant = {};
  /// Any other failure: an error of the game in the next step, or a corrupt keyframe.
  std::optional<Error> error = {};

  bool passed() const { return !divergence && !broken_invariant && !error; }
};

/// Replays to `range.to`, checks each step's fingerprint, outcomes and invariants, and then
/// verifies the keyframes in `range`. Throws `ErrorKind::usage` if `range` is invalid or `player`
/// is past `range.from`.
Verification verify(Player& player, StepRange range, const ProgressCallback& on_progress = {});

/// Return the `ErrorKind::game` error that describes `divergence` or `broken`.
Error make_divergence_error(const Player& player, const Divergence& divergence);
Error make_invariant_error(const BrokenInvariant& broken, const Clock& clock);

}  // namespace mka
