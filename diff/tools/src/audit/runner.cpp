#include "audit/runner.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

namespace mka::diff {
namespace {

// Each concurrent run has its own world in memory.
constexpr unsigned min_concurrent_runs = 3;
constexpr unsigned max_concurrent_runs = 4;

template <class Number>
void store_minimum(std::atomic<Number>& value, Number limit) {
  for (Number known = value; limit < known && !value.compare_exchange_weak(known, limit);) {
  }
}

/// Returns the next position after `from` at which a new process continues `run`, or else `last`.
std::uint64_t find_next_join(const AuditRun& run, std::uint64_t from, std::uint64_t last) {
  const auto plan = std::ranges::find(run.trials, Trial::late_join, &TrialPlan::trial);
  if (plan == run.trials.end() || run.is_skipped(Trial::late_join)) return last;
  if (!plan->positions) return std::min(from + 1, last);
  const auto next = std::ranges::upper_bound(*plan->positions, from);
  return next == plan->positions->end() ? last : std::min(*next, last);
}

}  // namespace

bool AuditRun::has_trial(Trial trial) const {
  return std::ranges::contains(trials, trial, &TrialPlan::trial);
}

bool AuditRun::is_skipped(Trial trial) const {
  return std::ranges::any_of(limits, [&](const TrialLimit& limit) {
    return limit.trial == trial && limit.coverage == Coverage::skipped;
  });
}

AuditRunner::AuditRunner(const SharedRecording& file, const Launcher& launcher,
                         const AuditOptions& options, std::uint64_t last)
    : file_(file),
      launcher_(launcher),
      options_(options),
      first_(file.recording.get_first_step()),
      last_(last) {}

void AuditRunner::expect_runs(std::size_t count, std::uint64_t until) {
  total_ += count * (until - first_);
}

void AuditRunner::count_step() {
  if (options_.on_progress) options_.on_progress(std::min(++done_, total_.load()), total_);
}

WorkerSpec AuditRunner::make_worker_spec(const AuditRun& run) const {
  WorkerSpec spec{run.trials.empty() ? "plain" : "trial",
                  launcher_,
                  options_.workers,
                  {{.threads = 1}, run.trials, run.excluded_routines}};
  spec.replay.skips_invariants = true;
  if (run.has_trial(Trial::schedule))
    spec.replay.world.schedule = run.schedule.value_or(options_.schedule);
  if (run.has_trial(Trial::threads)) {
    spec.replay.world.threads = options_.threads == 0 ? std::max(Workers().get_thread_count(), 4U)
                                                      : std::max(options_.threads, 2U);
  }
  return spec;
}

Comparison AuditRunner::make_comparison(const AuditRun& run) const {
  Comparison comparison{file_,
                        {make_worker_spec({}), make_worker_spec(run)},
                        last_,
                        options_.propagation_steps,
                        run.last_join_step};
  // Tracing one system at a time would hide races between the systems of a stage.
  for (WorkerSpec& spec : comparison.workers)
    spec.replay.runs_complete_stages =
        run.has_trial(Trial::schedule) || run.has_trial(Trial::threads);
  return comparison;
}

void AuditRunner::run_baseline(bool collects_profile) {
  WorkerSpec spec = make_worker_spec({});
  spec.replay.collects_profile = collects_profile;
  spec.replay.logs_setup = collects_profile;
  baseline_worker_ = std::make_unique<ReplayWorker>(file_, spec, WorkerStart{.last = last_});
  start_info_ = baseline_worker_->await_start();
  baseline_start_time_ = std::chrono::steady_clock::now();
  if (start_info_.start.step != first_) throw_protocol_error("has an unexpected step number");
  baseline_.push_back(start_info_.start);
  for (baseline_worker_->request_steps(last_); baseline_worker_->get_position() < last_;
       count_step()) {
    baseline_.push_back(baseline_worker_->receive_step());
  }
  if (collects_profile) profile_ = baseline_worker_->fetch_profile();
}

std::unique_ptr<ReplayWorker> AuditRunner::start_worker(const AuditRun& run) {
  // The control must see another value of a clock with a resolution of one second.
  if (run.has_trial(Trial::new_process) && options_.locates_source)
    std::this_thread::sleep_until(baseline_start_time_ + clock_tick);
  WorkerSpec spec = make_worker_spec(run);
  std::unique_ptr<ReplayWorker> worker;
  if (run.has_trial(Trial::second_game)) {
    const std::scoped_lock lock(mutex_);
    worker = std::move(baseline_worker_);
  }
  if (!worker) return std::make_unique<ReplayWorker>(file_, spec, WorkerStart{.last = last_});
  // The baseline's process has already run an earlier game.
  std::erase_if(spec.replay.trials,
                [](const TrialPlan& plan) { return plan.trial == Trial::second_game; });
  worker->reopen(spec, {.last = last_});
  return worker;
}

void AuditRunner::execute_run(AuditRun& run, const std::function<std::uint64_t()>& until,
                              OnDifference on_difference) {
  std::unique_ptr<ReplayWorker> worker = start_worker(run);
  const auto should_continue = [&] {
    return run.last_result.step < until() &&
           (!run.divergent_step || on_difference == OnDifference::proceed);
  };
  const auto check_step = [&](const StepResult& now, bool is_start) {
    if (now.step < first_ || now.step > last_)
      throw_protocol_error("has an unexpected step number");
    const StepResult& baseline = baseline_[static_cast<std::size_t>(now.step - first_)];
    if (!run.divergent_step &&
        (is_start ? now.fingerprint != baseline.fingerprint : now != baseline))
      run.divergent_step = now.step;
    run.last_result = now;
  };
  try {
    check_step(worker->await_start().start, true);
    run.limits = worker->get_start_info().limits;
    const bool is_idle = std::ranges::all_of(
        run.trials, [&](const TrialPlan& plan) { return run.is_skipped(plan.trial); });
    if (is_idle && !run.trials.empty()) return;
    while (should_continue()) {
      const std::uint64_t end =
          find_next_join(run, run.last_result.step, std::max(until(), run.last_result.step + 1));
      for (worker->request_steps(end); run.last_result.step < end && should_continue();
           count_step())
        check_step(worker->receive_step(), false);
      if (!should_continue()) break;
      const SourcePtr save = worker->fetch_save();
      worker = std::make_unique<ReplayWorker>(file_, make_worker_spec(run),
                                              WorkerStart{.save = save, .last = last_});
      run.last_join_step = end;
      check_step(worker->await_start().start, true);
    }
  } catch (const Error& error) {
    if (!worker->get_failure_signature()) throw;
    run.divergent_step =
        std::clamp(std::max(worker->get_position(), run.last_result.step) + 1, first_, last_);
    run.failure = error;
  }
}

bool AuditRunner::reproduces_difference(const AuditRun& run, std::uint64_t until) {
  AuditRun repeated = run.copy_configuration();
  expect_runs(1, until);
  execute_run(repeated, [&] { return until; });
  return repeated.divergent_step.has_value();
}

void AuditRunner::execute_runs(std::span<AuditRun> runs, std::uint64_t until, std::uint64_t margin,
                               bool in_order) {
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> required_count = runs.size();
  std::atomic<std::uint64_t> end = until;
  const auto work = [&] {
    try {
      for (std::size_t index = 0; (index = next++) < required_count;) {
        execute_run(runs[index], [&] { return index < required_count ? end.load() : 0; });
        if (!runs[index].divergent_step) continue;
        store_minimum(end, *runs[index].divergent_step + margin);
        if (in_order) store_minimum(required_count, index + 1);
      }
    } catch (...) {
      required_count = 0;
      throw;
    }
  };
  // These threads only wait for worker processes, so a spinning thread pool would waste CPU time.
  std::vector<std::future<void>> threads(
      std::clamp(Workers().get_thread_count(), min_concurrent_runs, max_concurrent_runs));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  baseline_worker_.reset();
}

}  // namespace mka::diff
