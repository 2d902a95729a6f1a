#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mka/internal/watch/reports.hpp>
#include <mka/simulation.hpp>
#include <mka/state/kept_state.hpp>
#include <optional>
#include <vector>

namespace mka::diff {

/// Reports the states of one watch to `compare_programs`, and observes the parts of each tick.
///
/// A state is reported only once no rewind can discard it, so the comparison sees only the
/// surviving timeline. Until then it is retained as a checkpoint.
class TickReporter final : public StepObserver {
 public:
  /// `channel` and `game` must outlive the reporter.
  TickReporter(detail::Channel& channel, Simulation& game);

  /// Allows rewinds to at most `step_count` steps before the highest step so far.
  void set_max_rewind(std::uint64_t step_count) { max_rewind_steps_ = step_count; }

  /// Call it for the initial state, and after each tick.
  void report_state();
  /// Discards the states after the game's current step. Call it after a rewind has been captured.
  /// Throws `ErrorKind::usage` if one of them has been reported.
  void discard_rewound_states();
  /// Reports the retained states, and then the end of the watch.
  void finish(bool is_unwinding);

 private:
  struct PendingState {
    std::shared_ptr<const KeptState> checkpoint;
    StateReport report;  ///< Without its save.
  };

  void on_action_end(const Action& action) override;
  void send_report(const StateView& state, const Digest& digest, std::uint64_t step,
                   StateReport report);
  void send_oldest_pending_state();

  detail::Channel& channel_;
  Simulation& game_;
  std::uint64_t max_rewind_steps_ = 0;
  std::uint64_t watch_id_;
  std::shared_ptr<const void> call_counting_;
  std::optional<std::uint64_t> reported_step_;
  std::deque<PendingState> pending_states_;
  std::vector<PartReport> parts_;
  std::vector<std::uint64_t> previous_hashes_;  // Of each column, at the end of the last tick.
  std::vector<std::uint64_t> reported_hashes_;  // Of each column, at `reported_step_`.
};

}  // namespace mka::diff
