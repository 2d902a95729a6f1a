#pragma once

#include <cstdint>
#include <functional>
#include <mka/definition.hpp>
#include <mka/detail/diff/summary.hpp>
#include <mka/detail/diff/trials.hpp>
#include <mka/detail/diff/worker.hpp>
#include <mka/diff/desync.hpp>
#include <mka/error.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

struct AuditOptions {
  WorkerOptions workers = {};
  std::optional<Trial> only = {};  ///< Runs only this trial and the control.
  std::optional<std::uint64_t> to = {};
  /// For the trial `threads`; at least 2. 0 means every core, and at least 4.
  unsigned threads = 0;
  std::uint64_t schedule = 1;
  /// If false, a finding has only its trial and step, which is faster.
  bool locates_source = true;
  std::uint64_t propagation_steps = 0;
  /// Any thread may call it. The total grows when a difference must be attributed to its trial.
  ProgressCallback on_progress = {};
  /// Gives each trial its own run, in which it is active at every step however large the world is.
  bool thorough = false;
};

enum class Coverage : std::uint8_t {
  full,
  sampled,  ///< The trial was active at a sample of the steps.
  partial,  ///< This machine or program supports only some of the trial.
  skipped,  ///< The trial is unsupported here, or does not apply to the game.
};

struct PassedTrial {
  Trial trial = Trial::new_process;
  Coverage coverage = Coverage::full;
  std::uint64_t step_count = 0;  ///< The steps at which the trial was active.
  std::string note = {};         ///< What was omitted, and why.
};

/// An access by the game to something outside its state. It may be harmless.
struct AuditHint {
  enum class Kind : std::uint8_t { clock, environment, cores, maths, generator, variable };

  Kind kind = Kind::clock;
  std::string name = {};                     ///< The name of the function or variable.
  std::optional<RoutineLabel> routine = {};  ///< std::nullopt outside any named routine.
  std::uint64_t step = 0;                    ///< The first step with this access.
};

struct Finding {
  Trial trial = Trial::new_process;
  std::uint64_t step = 0;
  std::optional<Desync> desync = {};
  std::optional<Error> failure = {};  ///< The game failed, crashed or hung in this trial only.
  /// The other trials that must be in the same run to reproduce it.
  std::vector<Trial> together_with = {};
  /// Whether it was reproduced with these trials, and not without them. If false, they are only the
  /// trials of the run that diverged.
  bool confirmed = true;
  /// The query, bot, invariant or load hook without which the divergence does not occur.
  std::optional<RoutineLabel> trigger = {};
};

struct Audit {
  std::uint64_t step_count = 0;
  std::vector<PassedTrial> passed = {};
  std::optional<Finding> finding = {};  ///< The first trial that didn't pass.
  std::vector<AuditHint> hints = {};    ///< Hints never fail an audit.
  std::vector<std::string> notes = {};  ///< The kinds of hints that could not be collected.
};

/// Replays `recording` on one thread as the baseline, then with several trials per run, in
/// processes from `launcher`. `catalog` must have the same games as those processes. Throws if the
/// baseline run fails.
Audit audit(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
            const AuditOptions& options = {});

/// Runs `audit`, and throws `ErrorKind::game` if it has a finding. Suits a check such as
/// `CorpusOptions::extra`.
void require_clean_audit(const SourcePtr& recording, const Launcher& launcher,
                         const Catalog& catalog, const AuditOptions& options = {});

/// Returns a trial that reproduces the recorded fingerprint and outcomes of `step`, the first
/// divergent step, or std::nullopt. It costs four replays up to `step`, and more only if a trial
/// changes the result. Of `options`, it uses `workers`, `threads`, `schedule` and `on_progress`.
std::optional<Cause> find_cause(const SourcePtr& recording, std::uint64_t step,
                                const Launcher& launcher, const AuditOptions& options = {});

}  // namespace mka
