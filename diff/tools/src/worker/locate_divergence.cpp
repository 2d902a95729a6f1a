// Narrows a desync from a step down to the routine that caused it.
//
// An untraced run has shown that two workers' fingerprints differ at `divergent_step`. Tracing a
// step, which compares the full states after each routine, is too slow for an entire recording. So
// the workers replay it again, untraced where possible, with these strategies, cheapest first:
//
// 1. Load the keyframe before the step, and trace only that step.
// 2. Replay from the start, since loading may clear the hidden state that causes the divergence.
//    Trace the step and a few after it.
// 3. Run the step at a different time in each worker, which exposes a read of the clock.
// 4. Compare the full states after every step, which finds a write that the fingerprint missed,
//    and then trace the step found. A race may not recur at the same step, so this is retried,
//    and later retries start tracing earlier.

#include <algorithm>
#include <utility>

#include "worker/worker_pair.hpp"

namespace mka::diff {
namespace {

// A timing-dependent bug appears at a different step in each run.
constexpr std::uint64_t extra_traced_steps = 32;
constexpr std::uint64_t extra_replayed_steps = 256;
constexpr std::uint64_t max_retries = 4;

bool has_difference(const std::optional<Desync>& desync) {
  return desync && (!desync->columns.empty() || desync->mismatched_command);
}

/// Replays from the keyframe before `start_step`, and traces the steps from `step` to `last`.
std::optional<Desync> trace_from_step(const Comparison& comparison, std::uint64_t start_step,
                                      std::uint64_t step, std::uint64_t last) {
  WorkerPair pair(comparison, start_step);
  if (step > pair.get_position() + 1) {
    if (pair.skip_to(step - 1) || pair.compare_current_states()) return std::nullopt;
  } else if (auto loaded = pair.compare_current_states()) {
    return loaded;
  }
  while (pair.get_position() < std::min(last, comparison.last)) {
    if (auto desync = pair.trace_step()) return desync;
  }
  return std::nullopt;
}

/// Runs `step` at a different time in each worker. Workers in lockstep read the same time, which
/// hides a dependency on the clock.
std::optional<Desync> run_staggered_step(const Comparison& comparison, std::uint64_t step) {
  const ReplayOptions& second = comparison.workers[1].replay;
  if (!second.trials.empty() && !second.has_trial(Trial::new_process)) return std::nullopt;
  WorkerPair pair(comparison, 0);
  if (step <= pair.get_position() || pair.skip_to(step - 1) || pair.compare_current_states())
    return std::nullopt;
  return pair.run_step_staggered();
}

/// Compares the full states after each step up to `last`, and traces the steps from `trace_from`
/// on.
std::optional<Desync> compare_each_step(const Comparison& comparison, std::uint64_t trace_from,
                                        std::uint64_t last) {
  WorkerPair pair(comparison, 0);
  std::optional<Desync> desync = pair.compare_current_states();
  while (!desync && pair.get_position() < std::min(last, comparison.last)) {
    desync = pair.get_position() + 1 < trace_from ? pair.run_step() : pair.trace_step();
  }
  return desync;
}

std::optional<Desync> search_divergence(const Comparison& comparison, std::uint64_t divergent_step,
                                        bool is_keyframe_valid) {
  const Recording& recording = comparison.file.recording;
  if (is_keyframe_valid && divergent_step > recording.get_first_step() &&
      recording.get_keyframe_index(divergent_step - 1) > 0) {
    auto desync = trace_from_step(comparison, divergent_step - 1, divergent_step, divergent_step);
    if (has_difference(desync) && desync->step == divergent_step) return desync;
  }
  auto best = trace_from_step(comparison, 0, divergent_step, divergent_step + extra_traced_steps);
  if (!has_difference(best)) best = run_staggered_step(comparison, divergent_step);
  if (has_difference(best)) return best;

  // The states differed before the fingerprints did, or the divergence is intermittent.
  best.reset();
  for (std::uint64_t retry = 0; retry <= max_retries && !(best && best->divergence_source);
       ++retry) {
    const std::uint64_t step = best ? best->step : divergent_step;
    const std::uint64_t margin = retry < 2 ? 0 : std::uint64_t{2} << retry;
    auto desync =
        best ? compare_each_step(comparison, step - std::min(step, margin),
                                 step + extra_traced_steps)
             : compare_each_step(comparison, comparison.last + 1, step + extra_replayed_steps);
    if (has_difference(desync)) best = std::move(desync);
  }
  return best;
}

}  // namespace

Desync locate_divergence(const Comparison& comparison, std::uint64_t divergent_step,
                         bool is_keyframe_valid) {
  std::optional<Desync> desync = search_divergence(comparison, divergent_step, is_keyframe_valid);
  if (!desync) {
    return {.runs = {comparison.workers[0].name, comparison.workers[1].name},
            .step = divergent_step,
            .calendar = comparison.file.recording.get_start_clock().calendar,
            .notes = {{NoteKind::not_reproduced}}};
  }
  if (desync->step != divergent_step)
    desync->notes.push_back({NoteKind::other_first_step, {divergent_step}});
  return std::move(*desync);
}

std::vector<StepResult> list_recorded_steps(const Recording& recording, std::uint64_t last) {
  std::vector<StepResult> steps{
      {recording.get_first_step(), recording.get_fingerprint(recording.get_first_step())}};
  RecordedStep step;
  for (StepReader reader(recording); steps.back().step < last && reader.read_next(step);) {
    steps.push_back({step.step, step.fingerprint, hash_outcomes(step.outcomes)});
  }
  return steps;
}

}  // namespace mka::diff
