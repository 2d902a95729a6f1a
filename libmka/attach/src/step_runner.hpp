#pragma once

#include <chrono>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "state_capture.hpp"

namespace mka::attached {

/// Calls the routines of an attached game, and reports each to the observer, the write log and the
/// profile.
class StepRunner {
 public:
  StepRunner(const AttachedSimulation& simulation, const AttachedDefinition& definition,
             StateCapture& state, bool is_profiling)
      : routines(definition.routine_infos),
        simulation_(simulation),
        definition_(definition),
        state_(state),
        is_profiling_(is_profiling) {
    if (!definition.step.run) simulation.get_call_counter().set_watched();
  }

  std::vector<RoutineInfo> routines;  ///< The definition's, and then each part that has ended.
  Profile profile;
  StepObserver* observer = nullptr;

  /// Runs one step and advances `clock`, which is the simulation's.
  std::span<const Outcome> run_step(std::span<const Command> commands, Clock& clock);
  /// These implement the public functions that have their names.
  void begin_tick();
  void end_part(std::string_view name, const char* file, unsigned line);

  /// Calls `work`, the game code of `routine`. Its exceptions become game errors that name it.
  template <class Work>
  void run_routine(std::size_t routine, const Work& work) {
    try {
      work();
    } catch (...) {
      rethrow_as_game_error(routine);
    }
  }

 private:
  [[noreturn]] void rethrow_as_game_error(std::size_t routine);
  void run_commands(std::span<const Command> commands);
  void report_action(const Action& action);
  void end_invocation(WriterKind kind, std::size_t routine);
  void add_elapsed_time(const Action& action);

  const AttachedSimulation& simulation_;
  const AttachedDefinition& definition_;
  StateCapture& state_;
  bool is_profiling_;
  bool is_reporting_ = false;    // An `Error` now comes from a capture or from the observer.
  bool has_ended_part_ = false;  // In the current step.
  std::vector<std::size_t> order_;
  std::vector<Outcome> outcomes_;
  std::chrono::steady_clock::time_point last_action_time_;
};

}  // namespace mka::attached
