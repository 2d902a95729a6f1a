#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/diff/live.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/state/command_wire.hpp>
#include <optional>
#include <span>
#include <vector>

namespace mka::diff {

/// The writers of one step.
struct StepWriters {
  std::optional<std::uint64_t> step = {};
  StepDigest step_digest = {};  ///< Only the writers, the column changes and the calls are set.
  WriteLog log = {};
};

struct PredictedCommands {
  std::uint64_t step = 0;
  std::vector<Command> commands = {};
};

/// A peer's world and its recent history. Fingerprints and commands are small, and are retained
/// until they are discarded explicitly. Checkpoints and writers are retained only for the last few
/// steps.
///
/// The history consists of final steps, and the *current* step is the last of them. Predicted steps
/// are held apart until `step` accepts or discards them, so the world may be ahead of that step.
class Timeline {
 public:
  Timeline(Simulation& world, const LiveOptions& options);

  Simulation& get_world() const { return world_; }
  const CommandWire& get_command_wire() const { return wire_; }

  /// These implement the `LiveSession` functions that have their names. The outcomes are valid
  /// until the next call of a non-const function.
  std::span<const Outcome> step(std::span<const Command> commands);
  std::span<const Outcome> predict(std::span<const Command> commands);
  bool can_predict() const {
    return world_.definition().can_load() && count_active_predictions() < options_.kept_steps;
  }

  /// Returns the predictions that led to the world's state, for `repeat_predictions`.
  std::vector<PredictedCommands> list_predictions() const;
  /// Runs those of `predictions` that follow the world's step.
  void repeat_predictions(const std::vector<PredictedCommands>& predictions);
  /// Returns the world to the current step, if it is at a predicted one.
  void discard_predictions();

  /// Returns the number of steps that have thrown. Those are local failures, whichever peer sent
  /// the commands.
  std::uint64_t get_failed_step_count() const { return failed_step_count_; }
  /// Restores `state`, and discards the predictions and the history from its step on.
  void restore(const KeptState& state);
  /// Discards all history but the world's current state.
  void reset_history();

  std::uint64_t get_current_step() const { return first_step_ + step_count_ - 1; }
  bool has_step(std::uint64_t step) const {
    return step >= first_step_ && step <= get_current_step();
  }
  std::uint64_t get_fingerprint(std::uint64_t step) const { return get_entry(step).fingerprint; }
  /// Returns null if this peer did not run `step`.
  const std::vector<Command>* find_commands(std::uint64_t step) const;
  /// Returns the commands of each step after `step`. The list is empty unless `has_step(step)`.
  std::vector<std::vector<Command>> get_commands_after(std::uint64_t step) const;

  /// These two return null if `step` has been evicted.
  std::shared_ptr<const KeptState> find_state(std::uint64_t step) const {
    return states_->at(step);
  }
  const StepWriters* find_writers(std::uint64_t step) const;
  std::uint64_t get_first_state_step() const { return states_->first_step(); }

  /// These two never discard the current step.
  void discard_states_before(std::uint64_t step) { states_->evict_before(step); }
  void discard_steps_before(std::uint64_t step);

 private:
  struct StepEntry {
    std::uint64_t fingerprint = 0;
    bool has_commands = false;
    std::vector<Command> commands = {};
  };

  struct Prediction {
    StepEntry entry = {};
    StepWriters writers = {};
    std::vector<Outcome> outcomes = {};
    std::shared_ptr<const KeptState> state = {};
  };

  const StepEntry& get_entry(std::uint64_t step) const;
  StepWriters& get_writers_slot(std::uint64_t step);
  /// Returns the number of predictions up to the world's step, which the game may have restored.
  std::size_t count_active_predictions() const;
  /// Discards the predictions that the game has rolled back. Throws `ErrorKind::usage` unless the
  /// world is at the current step or a predicted one.
  void follow_world();
  /// Retains the first `count` predictions, and puts the world in the state that follows them.
  void truncate_predictions(std::size_t count);
  /// Advances the world, and stores the step in `entry` and `writers`.
  std::span<const Outcome> simulate_step(std::span<const Command> commands, StepEntry& entry,
                                         StepWriters& writers);

  Simulation& world_;
  const LiveOptions& options_;
  CommandWire wire_;
  std::optional<Rewinder> states_;
  std::optional<StepDigestBuilder> digest_builder_;
  std::vector<StepEntry> steps_;  // Entries from `step_count_` on are retained for reuse.
  std::size_t step_count_ = 0;
  std::uint64_t first_step_ = 0;
  std::vector<StepWriters> writers_;        // A ring buffer, indexed by step.
  std::deque<Prediction> predictions_;      // Of the steps after the current one.
  std::vector<Outcome> accepted_outcomes_;  // Of the last prediction that became final.
  std::uint64_t restore_count_ = 0;         // Of the world, after its last step.
  std::uint64_t failed_step_count_ = 0;
};

}  // namespace mka::diff
