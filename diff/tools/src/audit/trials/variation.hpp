#pragma once

#include <memory>
#include <mka/simulation.hpp>
#include <optional>
#include <string>

#include "worker/protocol.hpp"

namespace mka::diff {

class TrialRun;

/// Implements one trial in a worker process. It is constructed before the game is defined, so that
/// its constructor can change the process. The variations of one run are called in trial order.
class Variation {
 public:
  explicit Variation(TrialRun& run) : run_(run) {}
  virtual ~Variation() = default;

  /// Called once the game is in its start state.
  virtual void start() {}
  /// These three are called at the trial's active steps, and `after_action` only while a step is
  /// traced.
  virtual void before_step() {}
  virtual void after_action(const Action& /*action*/) {}
  virtual void after_step() {}

  /// Returns a state to compare instead of the world, so that a bug appears as a difference from
  /// the baseline, or null.
  virtual const StateView* get_substitute_state() { return nullptr; }
  /// Returns whether this step's fingerprint must be recomputed from all cells.
  virtual bool requires_rehash() const { return false; }

  Coverage coverage = Coverage::full;
  std::string note;

 protected:
  TrialRun& get_run() const { return run_; }
  void limit_coverage(Coverage new_coverage, std::string reason) {
    coverage = new_coverage;
    note = std::move(reason);
  }

 private:
  TrialRun& run_;
};

/// The base of the trials that load or restore a state. Used directly for `late_join`, whose
/// processes the caller starts.
class LoadingVariation : public Variation {
 public:
  using Variation::Variation;
  void start() override;
};

std::unique_ptr<Variation> make_rollback_variation(TrialRun& run);

// Each factory below returns null for a trial that it does not implement.

/// Trials that check the state for errors that a fingerprint misses.
std::unique_ptr<Variation> make_state_check(Trial trial, TrialRun& run);
/// Trials that run other game code, or other games, between the steps.
std::unique_ptr<Variation> make_history_variation(Trial trial, TrialRun& run);
/// Trials that change the process in which the game runs.
std::unique_ptr<Variation> make_process_variation(Trial trial, TrialRun& run);

}  // namespace mka::diff
