#include "commands/replay_options.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/text.hpp>
#include <utility>

#include "commands/save_output.hpp"

namespace mka::cli {
namespace {

void require_no_corruption(const Recording& recording, const std::optional<Error>& corruption,
                           const StepSelection& selection, Output& out) {
  if (corruption && selection.includes_end) throw Error(*corruption);
  if (corruption) out.print_warning(out.get_advisor().add_command_hint(*corruption).what());
  if (!corruption && selection.includes_end && selection.requires_steps) require_steps(recording);
}

/// Writes `state` to `--save`, and returns the fingerprint of the save.
std::uint64_t save_state(const Arguments& args, const StateView& state, Workers& workers,
                         SaveOptions options, Output& out) {
  options.compact = args.has_value("--compact");
  const SaveSummary summary = write_save(state, args.get_path("--save"), workers, options);
  report_backup(summary, out);
  const std::uint64_t step = read_clock(state).step;
  out.print_line("Saved step {} as {} ({})", step, args.get_string("--save"),
                 format_size(summary.file_bytes));
  out.get_json().set({{"save", args.get_string("--save")},
                      {"save_bytes", summary.file_bytes},
                      {"save_step", step},
                      {"save_fingerprint", hash_text(summary.digest.fingerprint)}});
  return summary.digest.fingerprint;
}

}  // namespace

Parameter make_recording_parameter() { return {"REC", "", "A recording", Cardinality::once}; }
Parameter make_from_parameter() { return {"--from", "WHEN", "Start at this step or date"}; }
Parameter make_to_parameter() { return {"--to", "WHEN", "Stop at this step or date"}; }

Parameter make_keyframes_parameter(const std::string& default_text) {
  return {"--keyframes", "EVERY",
          "Steps between keyframes; 0 stores none but the start (default: " + default_text + ")"};
}

StepSelection select_step_range(const Arguments& args, const Recording& recording) {
  const Calendar& calendar = recording.get_start_clock().calendar;
  const auto from = args.get_step("--from", calendar);
  const auto to = args.get_step("--to", calendar);
  const std::uint64_t last = recording.get_last_step();
  StepSelection selection{{from.value_or(recording.get_first_step()), to.value_or(last)},
                          !to || *to > last};
  // If the recording ends early, a step beyond its end is an error in the file, not a usage error.
  if (const auto error = recording.find_completion_error()) {
    if (selection.step_range.from > last) throw Error(*error);
    selection.step_range.to = std::min(selection.step_range.to, last);
  }
  require_step_range(recording, selection.step_range);
  // With no steps, `--to` can only name the end.
  selection.includes_end = selection.includes_end || (recording.get_first_step() == last &&
                                                      !recording.find_completion_error());
  return selection;
}

void require_intact_recording(const Recording& recording, const StepSelection& selection,
                              Output& out) {
  require_no_corruption(recording, recording.find_corruption(), selection, out);
}

void require_intact_steps(const Recording& recording, const StepSelection& selection, Output& out) {
  require_no_corruption(recording, recording.find_completion_error(), selection, out);
}

void warn_of_replaced_states(const Recording& recording, StepRange step_range, Output& out) {
  constexpr std::size_t max_listed_steps = 6;
  std::vector<std::string> steps;
  for (const Keyframe& keyframe : recording.get_keyframes()) {
    if (keyframe.is_replacement && keyframe.step >= step_range.from &&
        keyframe.step <= step_range.to && recording.is_replaced(keyframe.step))
      steps.push_back(std::to_string(keyframe.step));
  }
  if (steps.empty()) return;
  out.print_warning(
      std::format("the state was replaced at step{} {}, as by a repair. The output uses the "
                  "replacement, and not the step's own result, which 'mka trace' shows",
                  steps.size() == 1 ? "" : "s", format_list(steps, max_listed_steps)));
}

Settings parse_settings(const Arguments& args) {
  Settings settings;
  for (const std::string& text : args.get_strings("--set")) {
    const auto equals = text.find('=');
    if (equals == std::string::npos) {
      throw Error(ErrorKind::usage, std::format("--set '{}' has no value", text),
                  "Write it as KEY=VALUE");
    }
    settings[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return settings;
}

Shard parse_shard(const Arguments& args) {
  if (!args.has_value("--shard")) return {};
  const std::string text = args.get_string("--shard");
  const auto parts = split_string(text, '/');
  if (parts.size() != 2) {
    throw Error(ErrorKind::usage, std::format("invalid --shard value '{}'", text),
                "Write it as I/N, from 1/N to N/N");
  }
  const std::uint64_t count = parse_number("N of --shard I/N", parts[1], 1, max_shards);
  return {parse_number("I of --shard I/N", parts[0], 1, count), count};
}

void set_state_keys(Output& out, const Calendar& calendar, std::uint64_t step,
                    std::uint64_t fingerprint) {
  out.get_json().set({{"step", step},
                      {"date", calendar.format_date(step)},
                      {"fingerprint", hash_text(fingerprint)}});
}

void set_invariant_keys(Output& out, const BrokenInvariant& broken, std::uint64_t step) {
  out.get_json().set(
      "invariant",
      Json::make_object({{"name", broken.name}, {"step", step}, {"detail", broken.detail}}));
}

void set_divergence_keys(Output& out, const Player& player, const Divergence& divergence) {
  out.get_json().set(
      {{"diverged", true}, {"recorded_fingerprint", hash_text(divergence.recorded_fingerprint)}});
  if (!divergence.command_index) return;
  const RecordedStep& step = player.get_replayed_step();
  out.get_json().set(
      "command", Json::wrap_serialized(format_command_line(
                     player.world().schema(), step.step, step.commands[*divergence.command_index],
                     step.outcomes[*divergence.command_index])));
}

ProgressCallback create_step_progress_callback(StepRange step_range, std::string label,
                                               Output& out) {
  return [step_range, label = std::move(label), &out](std::uint64_t step, std::uint64_t /*end*/) {
    out.show_progress(label, step - std::min(step, step_range.from), step_range.get_step_count());
  };
}

void save_if_requested(const Arguments& args, const Simulation& world, Output& out,
                       const SaveOptions& options) {
  if (!args.has_value("--save")) return;
  const std::uint64_t saved = save_state(args, world, world.workers(), options, out);
  if (saved == world.fingerprint()) return;
  out.print_warning(
      std::format("the save's fingerprint is {}, not {}: the game changed its state in a way "
                  "that MKA did not track. 'mka audit' on a recording finds the write",
                  hash_text(saved), hash_text(world.fingerprint())));
}

void save_if_requested(const Arguments& args, const Save& state, Output& out) {
  if (!args.has_value("--save")) return;
  Workers workers(args.get_thread_count());
  state.verify(workers);
  save_state(args, state, workers, make_copy_options(state), out);
}

void save_reconstructed_state(const Arguments& args, const StateView& state, Output& out) {
  Workers workers(args.get_thread_count());
  save_state(args, state, workers, {}, out);
}

}  // namespace mka::cli
