#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mka/detail/diff/worker.hpp>
#include <mka/diff/audit.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The messages between a worker process and its caller, as C++ types. protocol.fbs defines their
// encoding.

namespace mka::diff {

/// Throws `ErrorKind::damaged`. `description` completes the sentence "a message ...".
[[noreturn]] void throw_protocol_error(std::string_view description);

enum class DigestMode : std::uint8_t {
  rehashed,
  incremental,  ///< Updated only for the cells with a dirty bit.
};

/// The steps that the trial `rollback` runs and then rolls back.
enum class Speculation : std::uint8_t {
  all,  ///< Each of the next three in turn.
  no_commands,
  real_commands,
  repeated_commands,  ///< Each step gets those of the last earlier step that has any.
  recorded,           ///< The steps that the recording's own rewinds discarded.
};

/// A position is the number of the last completed step.
struct TrialPlan {
  Trial trial = Trial::new_process;
  /// The positions at which the trial is active, in ascending order. std::nullopt means all.
  std::optional<std::vector<std::uint64_t>> positions = {};
  Speculation speculation = Speculation::all;

  bool is_active_at(std::uint64_t position) const {
    return !positions || std::ranges::binary_search(*positions, position);
  }
};

/// Configures a worker's replay.
struct ReplayOptions {
  WorldOptions world = {};
  std::vector<TrialPlan> trials = {};
  /// The indices of the routines that the trials must not run.
  std::vector<std::uint32_t> excluded_routines = {};
  bool skips_invariants = false;      ///< They then run only as a trial.
  bool collects_profile = false;      ///< Collects a `RunProfile`.
  bool logs_setup = false;            ///< Hashes the state after each start routine and load hook.
  bool runs_complete_stages = false;  ///< See `StepObserver`.

  const TrialPlan* find_plan(Trial trial) const {
    const auto found = std::ranges::find(trials, trial, &TrialPlan::trial);
    return found == trials.end() ? nullptr : &*found;
  }
  bool has_trial(Trial trial) const { return find_plan(trial) != nullptr; }
};

/// A worker's start state, and the last step that it may have to replay.
struct WorkerStart {
  std::uint64_t step = 0;  ///< It loads the keyframe before this step,
  SourcePtr save = {};     ///< or this save if it is not null.
  std::uint64_t last = 0;
};

struct StepResult {
  std::uint64_t step = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t outcomes_hash = 0;
  std::uint64_t full_fingerprint = 0;  ///< Recomputed from all cells, if that was requested.

  friend bool operator==(const StepResult&, const StepResult&) = default;
};
std::uint64_t hash_outcomes(std::span<const Outcome> outcomes);

/// A limit on a trial's coverage with this game, or on this machine.
struct TrialLimit {
  Trial trial = Trial::new_process;
  Coverage coverage = Coverage::skipped;
  std::string note = {};
};

/// The fingerprint after one start routine or load hook.
struct SetupStep {
  RoutineLabel routine;
  std::uint64_t fingerprint = 0;
};

/// Returns the first of `hooks` after which the fingerprint differs from `loaded`.
inline std::optional<RoutineLabel> find_first_changing_hook(std::span<const SetupStep> hooks,
                                                            std::uint64_t loaded) {
  for (const SetupStep& hook : hooks) {
    if (hook.fingerprint != loaded) return hook.routine;
  }
  return std::nullopt;
}

struct WorkerRoutine {
  RoutineLabel label;
  std::optional<Trial> run_by = {};  ///< For one that runs between steps, the trial that runs it.
};

/// A worker's response once its game has started.
struct StartInfo {
  StepResult start = {};
  std::string build = {};
  std::uint64_t state_bytes = 0;
  bool is_new_game = false;  ///< The worker created a new game instead of loading one.
  std::vector<RoutineLabel> systems = {};
  std::vector<WorkerRoutine> routines = {};
  std::vector<TrialLimit> limits = {};
  std::vector<SetupStep> setup_steps = {};
  bool counts_calls = true;  ///< False for a worker of the format 2 release.
};

/// A worker's response after one traced action.
struct ActionResult {
  DivergenceSource action;        ///< The worker's draw count is at index 0.
  bool is_between_steps = false;  ///< A trial performed the action, so the other worker will not.
  std::uint64_t full_fingerprint = 0;
  std::uint64_t pending_changes_hash = 0;  ///< Covers the pending creations and deletions.
};

/// The results of profiling the baseline run.
struct RunProfile {
  std::vector<AuditHint> hints = {};
  /// The positions just before or after steps with a rare feature, the rarest first.
  std::vector<std::uint64_t> rare_positions = {};
  std::vector<std::string> notes = {};
};

/// Describes a new recording, derived from the start and the commands of the open one.
struct Script {
  std::uint64_t from = 0;  ///< The steps up to this one are run, but not recorded.
  std::uint64_t to = 0;
  /// For each command, the step in which to issue it, or 0 to drop it. The nonzero steps are
  /// sorted.
  std::vector<std::uint64_t> steps;
  std::vector<std::uint64_t> edited = {};  ///< The indices of the commands to replace.
  std::vector<std::uint8_t> edits = {};    ///< Their replacements, encoded by `CommandWire`.
};

}  // namespace mka::diff
