#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/history.hpp>

#include "commands/replay_options.hpp"
#include "commands/save_output.hpp"
#include "commands/segments.hpp"
#include "platform/crash_handler.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

std::uint64_t get_preceding_keyframe_step(const Recording& recording, std::uint64_t step) {
  return recording.get_keyframes()[recording.get_keyframe_index(step)].step;
}

/// Narrows `step_range` to the shard, or for `--save --to` to the steps after the preceding
/// keyframe.
StepRange select_range_to_check(const Arguments& args, const Recording& recording,
                                StepRange step_range) {
  if (args.has_value("--shard")) {
    if (args.has_value("--save"))
      throw Error(ErrorKind::usage, "--save cannot be combined with --shard");
    return compute_shard_range(recording, step_range, parse_shard(args));
  }
  if (args.has_value("--save") && args.has_value("--to") && !args.has_value("--from")) {
    step_range.from = get_preceding_keyframe_step(recording, step_range.to);
    // A keyframe at the last step holds the recorded state. Start earlier, so that the step is
    // replayed.
    if (step_range.from == step_range.to && step_range.to > recording.get_first_step())
      step_range.from = get_preceding_keyframe_step(recording, step_range.to - 1);
  }
  return step_range;
}

void print_verification(const Recording& recording, StepRange step_range,
                        const Verification& result, Output& out) {
  const Calendar& calendar = recording.get_start_clock().calendar;
  const std::uint64_t recorded_step_count = recording.get_last_step() - recording.get_first_step();
  set_state_keys(out, calendar, result.step, result.fingerprint);
  out.get_json().set({{"steps_checked", result.checked_step_count},
                      {"from", step_range.from},
                      {"steps_recorded", recorded_step_count},
                      {"finished", recording.get_completion_status() == CompletionStatus::finished},
                      {"diverged", false}});
  out.print_line(result.passed() ? TextStyle::success : TextStyle::normal,
                 "Checked {} of {}, from {}{}", format_grouped_count(result.checked_step_count),
                 format_grouped_count(recorded_step_count, "step"),
                 calendar.format_step(step_range.from), result.passed() ? ": all as recorded" : "");
  out.print_line("At {} the fingerprint is {}", calendar.format_step(result.step),
                 hash_text(result.fingerprint));
  if (recording.is_salvaged())
    out.print_warning("this recording was salvaged, so it may lack steps");
}

/// Runs the step during which the recording ended. The game may crash, so output is flushed first.
void try_unfinished_step(Player& player, Output& out) {
  const std::uint64_t step = player.get_next_step()->step;
  const auto set_result = [&](std::string_view result, std::string_view detail) {
    out.get_json().set("unfinished_step",
                       Json::make_object({{"step", step}, {"result", result}, {"detail", detail}}));
  };
  out.print_line("Trying step {}, which is unfinished, with its {}", step,
                 format_grouped_count(player.get_next_step()->commands.size(), "command"));
  out.flush();
  set_result("crashed", "");
  const CrashHandler crash_handler([&](int exit_code) {
    out.get_json().set("exit", exit_code);
    return out.is_json_mode() ? out.get_json().serialize()
                              : std::format("Step {} crashes here too", step);
  });
  try {
    player.step();
    if (const auto broken = player.check_invariants()) {
      throw make_invariant_error(*broken, player.world().clock());
    }
    set_result("ran", "");
    out.print_line("Step {} completes here", step);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::game) throw;
    set_result("failed", error.cause());
    out.print_line(TextStyle::error, "Step {} fails here: {}", step, error.cause());
  }
}

/// Returns the recording's game definition. Returns null if a state that the file holds is to be
/// saved, and the game is incompatible or cannot load that state.
std::shared_ptr<const Definition> find_replay_definition(const Arguments& args,
                                                         const Recording& recording,
                                                         StepRange step_range, Output& out) {
  const std::uint64_t keyframe = get_preceding_keyframe_step(recording, step_range.to);
  const bool is_keyframe_request = args.has_value("--save") && step_range.to == keyframe &&
                                   (step_range.from == keyframe || !args.has_value("--from"));
  try {
    auto definition = definition_for(recording, args.create_catalog());
    return is_keyframe_request && step_range.get_step_count() == 0 && !definition->can_load()
               ? nullptr
               : definition;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::incompatible || !args.has_value("--save")) throw;
    const bool is_history_request = can_have_history(recording) && !args.has_value("--from");
    const auto gaps = is_history_request
                          ? find_blocking_gaps(recording, {step_range.to, step_range.to})
                          : std::vector<HistoryGap>();
    if (is_keyframe_request || (is_history_request && gaps.empty())) {
      out.print_warning(std::format(
          "the save is {}, and no game has checked it: {}",
          is_keyframe_request ? "the stored keyframe" : "built from the recorded changes",
          error.cause()));
      return nullptr;
    }
    out.print_warning(std::format("a keyframe can be saved without the game: --to {}", keyframe));
    if (gaps.empty()) throw;
    throw make_history_error(recording, gaps, error);
  }
}

/// Saves the state at `step` from its keyframe, or from the change logs.
void save_stored_state(const Arguments& args, const Recording& recording, std::uint64_t step,
                       Output& out) try {
  warn_of_replaced_states(recording, {step, step}, out);
  if (get_preceding_keyframe_step(recording, step) == step) {
    return save_if_requested(args, recording.open_keyframe(recording.get_keyframe_index(step)),
                             out);
  }
  RecordedStates states(recording, {});
  save_reconstructed_state(args, states.at(step), out);
} catch (const Error& error) {
  throw error.with_file(recording.get_name());
}

/// Saves what `--save` asks for after the replay of `player` has diverged, if that is possible.
void save_after_divergence(const Arguments& args, const Player& player, std::uint64_t step,
                           Output& out) {
  const Recording& recording = player.get_recording();
  const bool is_at_step = player.get_current_step() == step;
  // A watched game's replay lacks its input, so its state is of no use.
  if ((!is_at_step || recording.is_watched()) && has_complete_history(recording, {step, step})) {
    save_stored_state(args, recording, step, out);
    out.print_warning("the save has the recorded state, which this replay does not reach");
  } else if (is_at_step) {
    save_if_requested(args, player.world(), out);
    out.print_warning("the save has this machine's state, and not the recorded one");
  }
}

int execute_replay(const Arguments& args, Output& out) {
  out.get_json().set("steps_checked", 0);
  args.reject_overwrite("REC", "--save");
  const Recording recording(args.get_segment_source());
  StepSelection selection = select_step_range(args, recording);
  selection.requires_steps = !args.has_value("--save");
  const StepRange step_range = select_range_to_check(args, recording, selection.step_range);
  const auto definition = find_replay_definition(args, recording, step_range, out);
  if (!definition) {
    set_state_keys(out, recording.get_start_clock().calendar, step_range.to,
                   recording.get_fingerprint(step_range.to));
    save_stored_state(args, recording, step_range.to, out);
    require_intact_steps(recording, selection, out);
    return exit_success;
  }
  Player player(recording, definition, args.get_world_options(), step_range.from);
  if (!definition->can_load() && step_range.from != player.get_current_step()) {
    out.print_warning("the game cannot load a state, so the replay starts at the first step");
  }
  const Verification result =
      verify(player, step_range, create_step_progress_callback(step_range, "Checking", out));
  print_verification(recording, step_range, result, out);
  if (step_range.get_step_count() == 0 && selection.step_range.get_step_count() != 0 &&
      args.has_value("--shard") && definition->can_load()) {
    out.print_warning(
        "this shard is empty, as shards start at keyframes; 'mka cut --keyframes' adds more");
  }

  if (result.error) throw Error(*result.error);
  if (result.divergence) {
    set_divergence_keys(out, player, *result.divergence);
    if (args.has_value("--save")) save_after_divergence(args, player, step_range.to, out);
    throw make_divergence_error(player, *result.divergence);
  }
  if (result.broken_invariant) {
    set_invariant_keys(out, *result.broken_invariant, result.step);
    const Clock clock = player.world().clock();
    // The replay has not diverged, so save the state for inspection.
    if (args.has_value("--save") && !player.seek(step_range.to))
      save_if_requested(args, player.world(), out);
    throw make_invariant_error(*result.broken_invariant, clock).with_file(recording.get_name());
  }
  if (args.has_value("--save"))
    warn_of_replaced_states(recording, {step_range.to, step_range.to}, out);
  save_if_requested(args, player.world(), out);
  if (selection.includes_end && player.is_at_end() && player.get_next_step() != nullptr) {
    try_unfinished_step(player, out);
  }
  require_intact_steps(recording, selection, out);
  return exit_success;
}

}  // namespace

Subcommand make_replay_subcommand() {
  return {"replay",
          "Replay a recording, and verify every step",
          check_each_segment<execute_replay>,
          {make_recording_parameter(),
           make_from_parameter(),
           make_to_parameter(),
           {"--save", "FILE", "Write the last state as a save; with --to, start at a keyframe"},
           make_compact_parameter(),
           {"--shard", "I/N", "Check only shard I of N"}},
          SharedOptions::simulation};
}

}  // namespace mka::cli
