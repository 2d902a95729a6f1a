#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "worker/worker_pair.hpp"

namespace mka::diff {

/// The configuration and the results of one replay with a set of trials.
struct AuditRun {
  std::vector<TrialPlan> trials = {};
  std::vector<std::uint32_t> excluded_routines = {};
  std::optional<std::uint64_t> schedule = {};  ///< Overrides `AuditOptions::schedule`.

  std::vector<TrialLimit> limits = {};
  StepResult last_result = {};
  std::optional<std::uint64_t> divergent_step = {};
  std::optional<Error> failure = {};
  /// The step at which its last process started.
  std::optional<std::uint64_t> last_join_step = {};

  /// Returns a run with the same configuration and no results.
  AuditRun copy_configuration() const { return {trials, excluded_routines, schedule}; }
  bool has_trial(Trial trial) const;
  bool is_skipped(Trial trial) const;
};

/// Replays a recording as the baseline, and compares runs with trials against it.
class AuditRunner {
 public:
  /// The arguments must outlive it.
  AuditRunner(const SharedRecording& file, const Launcher& launcher, const AuditOptions& options,
              std::uint64_t last);

  /// Adds `count` runs up to step `until` to the progress total.
  void expect_runs(std::size_t count, std::uint64_t until);
  void run_baseline(bool collects_profile);
  const std::vector<StepResult>& get_baseline() const { return baseline_; }
  const StartInfo& get_start_info() const { return start_info_; }
  const RunProfile& get_profile() const { return profile_; }

  enum class OnDifference : bool { stop, proceed };
  /// Executes `run` up to the step that `until` returns, which is called again after each step.
  /// Thread-safe.
  void execute_run(AuditRun& run, const std::function<std::uint64_t()>& until,
                   OnDifference on_difference = OnDifference::stop);
  /// Repeats `run`, and returns whether it diverges by step `until`.
  bool reproduces_difference(const AuditRun& run, std::uint64_t until);
  /// Executes `runs` concurrently up to step `until`. Once one diverges, the others continue for
  /// `margin` steps past that. With `in_order`, those after it in `runs` stop immediately.
  void execute_runs(std::span<AuditRun> runs, std::uint64_t until, std::uint64_t margin,
                    bool in_order);

  /// Returns the comparison of `run` with the baseline, for `locate_divergence`.
  Comparison make_comparison(const AuditRun& run) const;

 private:
  WorkerSpec make_worker_spec(const AuditRun& run) const;
  std::unique_ptr<ReplayWorker> start_worker(const AuditRun& run);
  void count_step();

  const SharedRecording& file_;
  const Launcher& launcher_;
  const AuditOptions& options_;
  std::uint64_t first_;
  std::uint64_t last_;
  std::vector<StepResult> baseline_;
  StartInfo start_info_;
  RunProfile profile_;
  std::chrono::steady_clock::time_point baseline_start_time_;
  std::mutex mutex_;
  std::unique_ptr<ReplayWorker> baseline_worker_;  ///< Null once a run has reused it.
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<std::uint64_t> total_ = 0;
};

}  // namespace mka::diff
