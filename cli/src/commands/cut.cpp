#include <format>
#include <mka/replay/cut.hpp>

#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int execute_cut(const Arguments& args, Output& out) {
  args.reject_overwrite("REC", "-o");
  const Recording recording = open_one_segment(args, args.open_file("REC"), out);
  const StepSelection selection = select_step_range(args, recording);
  StepRange step_range = selection.step_range;
  std::optional<std::uint64_t> max_bytes = args.get_number("--max-mb", 1, 1'000'000);
  if (max_bytes) *max_bytes *= 1'000'000;
  // The output preserves an unfinished end, but corruption is an error so that a cut cannot hide
  // it.
  if (recording.get_completion_status() == CompletionStatus::corrupt)
    require_intact_recording(recording, selection, out);
  const bool is_unfinished =
      selection.includes_end && recording.get_completion_status() == CompletionStatus::unfinished;
  const CutResult result =
      write_cut(recording, args.create_catalog(), args.get_path("-o"),
                {.range = step_range,
                 .keyframe_interval = args.get_number("--keyframes"),
                 .max_bytes = max_bytes,
                 .preserves_unfinished_end = is_unfinished,
                 .world = args.get_world_options(),
                 .on_progress = create_step_progress_callback(step_range, "Cutting", out)});

  const std::uint64_t omitted_step_count = result.from - step_range.from;
  step_range.from = result.from;
  const Calendar& calendar = recording.get_start_clock().calendar;
  out.print_line("Wrote {}: {} to {}, {}, {}", args.get_string("-o"),
                 calendar.format_step(step_range.from), calendar.format_step(step_range.to),
                 format_grouped_count(result.keyframe_count, "keyframe"),
                 format_size(result.file_bytes));
  set_state_keys(out, calendar, step_range.to, recording.get_fingerprint(step_range.to));
  out.get_json().set({{"path", args.get_string("-o")},
                      {"from", step_range.from},
                      {"steps", step_range.get_step_count()},
                      {"keyframes", result.keyframe_count},
                      {"bytes", result.file_bytes},
                      {"finished", !is_unfinished}});
  if (max_bytes) {
    out.print_line("Omitted for the size limit: {} at the start, and {}.",
                   format_grouped_count(omitted_step_count, "step"),
                   format_grouped_count(result.omitted_keyframe_count, "later keyframe"));
    out.get_json().set({{"steps_left_out", omitted_step_count},
                        {"keyframes_left_out", result.omitted_keyframe_count}});
  }
  if (is_unfinished)
    out.print_warning("the recording is unfinished, so the output is unfinished too");
  if (result.divergent_step) {
    out.print_warning(
        std::format("the replay diverged at step {}, so no keyframes follow that step",
                    *result.divergent_step));
  }
  return exit_success;
}

}  // namespace

Subcommand make_cut_subcommand() {
  return {"cut",
          "Write a step range of a recording as a new recording",
          execute_cut,
          {make_recording_parameter(),
           make_from_parameter(),
           make_to_parameter(),
           make_keyframes_parameter("those of REC"),
           {"--max-mb", "N",
            "Limit the output to N million bytes, by omitting keyframes and early steps"},
           {"-o", "FILE", "The new recording", Cardinality::once}},
          SharedOptions::simulation};
}

}  // namespace mka::cli
