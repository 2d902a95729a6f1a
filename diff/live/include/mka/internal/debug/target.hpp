#pragma once

#include <cstdint>
#include <memory>
#include <mka/internal/debug/protocol.hpp>
#include <mka/simulation.hpp>
#include <vector>

namespace mka::diff {

/// Returns null unless `mka debug` started this program.
detail::Channel* get_debug_channel();

/// The game's end of the protocol in protocol.hpp, for a replay or a watch. Once it has answered
/// the request, it ends the process.
class DebugTarget final : public StepObserver {
 public:
  /// Receives the request from `channel`.
  DebugTarget(detail::Channel& channel, bool is_watched);

  /// Returns the target for a new watch, or null unless `mka debug` started this program.
  static std::unique_ptr<DebugTarget> create_for_watch();
  /// `report_state` calls it before the step, except for step 0, which starts before there is a
  /// game.
  void begin_trace();

  const TraceRequest& get_request() const { return request_; }
  /// Returns the observer for the next step, which is null unless that step is traced.
  StepObserver* get_observer() { return is_tracing_ ? this : nullptr; }

  /// Call it with the first state, and after each step and rewind. `game` must outlive the step.
  void report_state(Simulation& game);
  void set_max_rewind(std::uint64_t tick_count) { max_rewind_ = tick_count; }
  /// Call it when the game has run its last step.
  void finish();
  void report_failure(const Error& error);

 private:
  struct FollowedCell {
    ColumnRef column = {};
    CellTrace trace = {};
    std::vector<std::uint64_t> row_values = {};  ///< After the previous action.
    std::size_t move_count = 0;
  };

  void on_action_end(const Action& action) override;
  void resolve_cells();
  [[noreturn]] void end_trace();
  /// Returns whether the cell `index` has moved. `routine` ran since the last sample, if any.
  bool sample_cell(std::size_t index, const RoutineInfo* routine);
  void stop_for_debugger();
  TracedValue decode_value(const FollowedCell& cell, const std::string& bytes) const;
  template <class Message>
  void send_message(TargetMessage kind, const Message& message);

  detail::Channel& channel_;
  bool is_watched_;
  TraceRequest request_;
  TraceState state_;
  Simulation* game_ = nullptr;
  std::vector<FollowedCell> cells_;
  TraceResult result_;
  std::uint64_t max_rewind_ = 0;
  std::uint64_t pass_count_ = 0;
  std::uint64_t stop_count_ = 0;
  bool is_tracing_ = false;
};

}  // namespace mka::diff
