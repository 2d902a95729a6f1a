#include <algorithm>
#include <mka/diff/bisect.hpp>

#include "worker/worker_pair.hpp"

namespace mka {
namespace {

using namespace diff;

/// Runs both workers without tracing, and returns their first divergent step, if any.
std::optional<std::uint64_t> find_divergent_step(const Comparison& comparison,
                                                 const ProgressCallback& on_progress,
                                                 SideComparison& result) {
  std::array workers{
      ReplayWorker(comparison.file, comparison.workers[0], {.last = comparison.last}),
      ReplayWorker(comparison.file, comparison.workers[1], {.last = comparison.last})};
  std::array<StepResult, 2> results;
  for (const std::size_t run : {0U, 1U}) {
    results[run] = workers[run].await_start().start;
    result.builds[run] = workers[run].get_start_info().build;
    workers[run].request_steps(comparison.last);
  }
  for (const StepResult& recorded :
       list_recorded_steps(comparison.file.recording, comparison.last)) {
    for (const std::size_t run : {0U, 1U}) {
      if (results[run].step < recorded.step) results[run] = workers[run].receive_step();
      std::optional<std::uint64_t>& first_mismatch = result.first_mismatch_steps[run];
      if (results[run] != recorded)
        first_mismatch = std::min(first_mismatch.value_or(recorded.step), recorded.step);
    }
    if (results[0] != results[1]) return recorded.step;
    if (on_progress) on_progress(recorded.step, comparison.last);
  }
  return std::nullopt;
}

}  // namespace

SideComparison bisect_sides(const SourcePtr& recording, const std::array<Launcher, 2>& launchers,
                            const WorkerOptions& workers, const BisectOptions& options) {
  const SharedRecording file(recording);
  Comparison comparison{file,
                        {WorkerSpec{"a", launchers[0], workers, {options.world}},
                         WorkerSpec{"b", launchers[1], workers, {options.world}}},
                        file.recording.get_last_step(),
                        options.propagation_steps};
  SideComparison result;
  auto step = find_divergent_step(comparison, options.on_progress, result);
  if (!step && file.recording.starts_new_game()) {
    for (WorkerSpec& spec : comparison.workers) spec.replay.trials = {{Trial::new_game}};
    comparison.last = file.recording.get_first_step();
    step = find_divergent_step(comparison, {}, result);
  }
  if (step) {
    result.desync = locate_divergence(comparison, *step,
                                      result.first_mismatch_steps[0].value_or(*step) == *step);
  }
  return result;
}

}  // namespace mka
