#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mka/simulation.hpp>
#include <mka/state/kept_state.hpp>
#include <span>

namespace mka {

struct RewindOptions {
  /// The maximum number of checkpoints before the latest one.
  std::uint64_t steps = 64;
  /// The oldest checkpoints are evicted while the total size exceeds this. The latest is always
  /// retained, and is as large as the world's cells.
  std::uint64_t budget_bytes = 1'000'000'000;
};

/// Retains in-memory checkpoints of a game's latest steps, and restores any of them.
class Rewinder {
 public:
  /// Creates a checkpoint of the current step. `world` must outlive the rewinder.
  explicit Rewinder(Simulation& world, const RewindOptions& options = {});

  /// Creates and returns a checkpoint of the current step, discarding those of this and later
  /// steps. Call it after each step that may be restored.
  std::shared_ptr<const KeptState> keep();
  /// Runs `Simulation::step` and then `keep`. For an attached game it is faster than the two calls,
  /// as it need not look for writes between them.
  std::span<const Outcome> step(std::span<const Command> commands = {});
  /// Adds `state`, a checkpoint of the same game that was created earlier, as `keep` would.
  void add_checkpoint(std::shared_ptr<const KeptState> state);

  std::uint64_t first_step() const { return checkpoints_.front().step; }
  std::uint64_t last_step() const { return checkpoints_.back().step; }
  /// Returns the checkpoint of `step`, or null if there is none.
  std::shared_ptr<const KeptState> at(std::uint64_t step) const;
  /// Returns the approximate memory use of all checkpoints.
  std::uint64_t bytes() const { return bytes_; }

  /// Restores the checkpoint of `step` in place. Later checkpoints remain until the next `keep`, so
  /// this can also redo. Throws `ErrorKind::usage` if `step` has no checkpoint.
  void rewind_to(std::uint64_t step);
  /// Evicts the checkpoints before `step`, except the latest one.
  void evict_before(std::uint64_t step);

 private:
  struct Checkpoint {
    std::uint64_t step;
    std::shared_ptr<const KeptState> state;
    std::uint64_t bytes;  // Not shared with the previous checkpoint.
  };

  void evict_oldest();

  Simulation* world_;
  RewindOptions options_;
  std::deque<Checkpoint> checkpoints_;
  std::uint64_t bytes_ = 0;
};

}  // namespace mka
