#include "step_runner.hpp"

#include <algorithm>
#include <format>
#include <string>

namespace mka::attached {

std::span<const Outcome> StepRunner::run_step(std::span<const Command> commands, Clock& clock) {
  const auto& step = definition_.step;
  // A game that is captured after each part is captured once more, to find writes between steps.
  // Before the first step its parts are unknown. A watched game's step has already run.
  const bool has_parts = routines.size() > definition_.routine_infos.size();
  if (state_.write_tracker && step.run && (has_parts || profile.steps == 0))
    state_.capture_external_writes(Mirror::CapturePoint::within_step);
  if (is_profiling_) last_action_time_ = std::chrono::steady_clock::now();
  run_commands(commands);
  if (step.run) run_routine(step.index, [&] { step.run(simulation_.get_game()); });
  report_action({.phase = Phase::systems, .routine = step.index});

  has_ended_part_ = false;
  ++clock.step;
  try {
    state_.capture();
  } catch (const Error&) {
    --clock.step;
    throw;
  }
  if (state_.write_tracker) state_.write_tracker->end_step(state_.mirror.get_digest(), step.index);
  add_elapsed_time({.phase = Phase::fingerprint});
  if (observer != nullptr) observer->on_action_end({.phase = Phase::fingerprint});
  ++profile.steps;
  return outcomes_;
}

void StepRunner::run_commands(std::span<const Command> commands) {
  void* const game = simulation_.get_game();
  compute_command_order(commands, order_);
  outcomes_.assign(commands.size(), Outcome::rejected);
  for (const std::size_t index : order_) {
    const auto& handler = definition_.handlers[commands[index].kind];
    run_routine(handler.index, [&] {
      if (handler.run(game, commands[index])) outcomes_[index] = Outcome::accepted;
    });
    report_action({.phase = Phase::commands, .routine = handler.index, .command = index});
  }
  if (commands.empty() || !definition_.step.run || !state_.write_tracker) return;
  // A capture for each command would cost too much, so they share one write log entry.
  const bool has_one_kind = std::ranges::all_of(
      commands, [&](const Command& command) { return command.kind == commands[0].kind; });
  if (!has_one_kind) {
    for (const Command& command : commands)
      state_.write_tracker->add_merged_routine(definition_.handlers[command.kind].index);
  }
  // Peers may hold the commands in different orders, but they run them in the same one.
  end_invocation(has_one_kind ? WriterKind::routine : WriterKind::merged,
                 definition_.handlers[commands[order_[0]].kind].index);
}

void StepRunner::begin_tick() {
  if (definition_.step.run || has_ended_part_) return;
  simulation_.get_call_counter().mark_tick_start();
  if (state_.write_tracker || observer != nullptr)
    state_.capture_external_writes(Mirror::CapturePoint::within_step);
  if (observer != nullptr) observer->on_action_end({.phase = Phase::commands});
}

void StepRunner::end_part(std::string_view name, const char* file, unsigned line) {
  constexpr std::size_t max_part_count = 4'096;
  has_ended_part_ = true;
  const auto part = std::ranges::find_if(routines, [&](const RoutineInfo& routine) {
    return routine.role == Role::part && routine.name == name;
  });
  const auto index = static_cast<std::size_t>(part - routines.begin());
  if (index == routines.size()) {
    if (index >= max_part_count + definition_.routine_infos.size()) {
      layout::throw_usage_error(
          std::format("part '{}' exceeds the limit of {} names for parts", name, max_part_count),
          "Omit ids and counters from part names");
    }
    routines.push_back({.name = std::string(name),
                        .role = Role::part,
                        .source = format_source_location(file, line)});
  }
  report_action({.phase = Phase::systems, .routine = index});
  end_invocation(WriterKind::routine, index);
}

void StepRunner::rethrow_as_game_error(std::size_t routine) {
  std::string cause = "it threw an object that is not a std::exception";
  try {
    throw;
  } catch (const Error& error) {
    // An observer's exception propagates through game code, but is not a game error.
    if (std::exchange(is_reporting_, false)) throw;
    cause = error.cause();
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the cause above stands.
  }
  const bool is_in_step = simulation_.is_in_mid_step();
  throw Error(ErrorKind::game,
              std::format("{} '{}' failed {} step {}: {}", get_role_name(routines[routine].role),
                          routines[routine].name, is_in_step ? "in" : "at",
                          simulation_.clock().step + (is_in_step ? 1 : 0), cause));
}

void StepRunner::report_action(const Action& action) {
  add_elapsed_time(action);
  if (observer == nullptr) return;
  is_reporting_ = true;
  state_.capture(Mirror::CapturePoint::within_step);
  observer->on_action_end(action);
  is_reporting_ = false;
}

/// Call it after `report_action`, which has already captured the state if there is an observer.
void StepRunner::end_invocation(WriterKind kind, std::size_t routine) {
  if (!state_.write_tracker || !state_.write_tracker->register_invocation(routine)) return;
  is_reporting_ = true;
  if (observer == nullptr) state_.capture(Mirror::CapturePoint::within_step);
  is_reporting_ = false;
  state_.write_tracker->end_invocation(state_.mirror.get_digest(), kind, routine);
  add_elapsed_time({.phase = Phase::fingerprint});
}

void StepRunner::add_elapsed_time(const Action& action) {
  if (!is_profiling_) return;
  const auto now = std::chrono::steady_clock::now();
  const Profile::Time time = now - std::exchange(last_action_time_, now);
  profile.phases[static_cast<std::size_t>(action.phase)] += time;
  profile.routines.resize(routines.size());
  if (action.routine) profile.routines[*action.routine] += time;
}

}  // namespace mka::attached
