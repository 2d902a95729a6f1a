#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "worker/replay_worker.hpp"
#include "worker/step_trace.hpp"

namespace mka::diff {

/// Long enough for a clock with a resolution of one second to advance.
inline constexpr std::chrono::milliseconds clock_tick{1'020};

/// Two configurations for replaying one recording. If steps are replayed, only the second may have
/// trials.
struct Comparison {
  const SharedRecording& file;
  std::array<WorkerSpec, 2> workers;
  std::uint64_t last = 0;
  std::uint64_t propagation_steps = 0;
  /// If set, the second worker starts from a save that the first writes at this step.
  std::optional<std::uint64_t> join_step = {};
};

/// Runs two new workers in lockstep. The pair must not be used after it has reported a divergence.
class WorkerPair {
 public:
  /// Both start from the keyframe before `start_step`.
  WorkerPair(const Comparison& comparison, std::uint64_t start_step);

  std::uint64_t get_position() const { return position_; }

  /// Replays up to `step` without tracing. Returns the first step whose results differ, if any.
  std::optional<std::uint64_t> skip_to(std::uint64_t step);
  /// Compares the full current states.
  std::optional<Desync> compare_current_states();
  /// Replays one step without tracing, and compares the full states after it.
  std::optional<Desync> run_step();
  /// Replays one step, and compares the full states after each action.
  std::optional<Desync> trace_step();
  /// Replays one step in the first worker, and `clock_tick` later in the second.
  std::optional<Desync> run_step_staggered();

 private:
  /// Returns whether the second worker is at the start of a game that it created.
  bool is_at_new_game_start() const {
    return is_at_start_ && workers_[1].get_start_info().is_new_game;
  }
  void start_worker(std::size_t run, const WorkerStart& start);
  std::optional<RoutineLabel> attribute_setup();
  void move_written_columns_to_front(const RoutineLabel& writer, Desync& desync);
  void attribute_within_stage(Desync& desync);
  std::array<Digest, 2> fetch_digests(DigestMode mode);
  Desync analyze_states(DigestMode mode, std::optional<std::array<StepHistory, 2>> histories = {});
  std::vector<RoutineLabel> fetch_column_writers(ColumnRef column) {
    return workers_[0].fetch_writers(column, is_at_new_game_start());
  }
  void list_candidates(Desync& desync);
  Desync analyze_step_end(bool was_traced);
  Desync describe_action(const DivergenceSource& action);
  Desync analyze_action(const DivergenceSource& action);
  /// Reports an action that the workers entered with equal states and left with different ones.
  /// Returns std::nullopt if the difference is harmless and the step has ended.
  std::optional<Desync> analyze_difference(const ActionResult& a, const ActionResult& b);
  Desync analyze_action_mismatch(const std::array<ReplayWorker::Progress, 2>& responses);
  void follow_propagation(Desync& desync);
  /// Adds the calls and the propagation. Both workers must be at the end of the divergent step.
  void complete_analysis(Desync& desync);
  bool step_both(bool rehash);

  const Comparison& comparison_;
  const Recording& recording_;
  std::deque<ReplayWorker> workers_;
  std::uint64_t position_ = 0;
  bool is_at_start_ = true;
  std::vector<DesyncNote> notes_;
  /// The first action of this step after which the pending creations and deletions differed.
  std::optional<DivergenceSource> pending_changes_source_;
};

/// Replays `comparison` as often as required to find the action in which it diverges. Its
/// fingerprints differed at `divergent_step`. `is_keyframe_valid` means that both workers had the
/// state of the keyframe before that step.
Desync locate_divergence(const Comparison& comparison, std::uint64_t divergent_step,
                         bool is_keyframe_valid);

/// Returns the results that a correct replay of `recording` reports: the start, then each complete
/// step up to `last`.
std::vector<StepResult> list_recorded_steps(const Recording& recording, std::uint64_t last);

}  // namespace mka::diff
