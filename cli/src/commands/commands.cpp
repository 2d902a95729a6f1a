#include <mka/internal/replay/command_text.hpp>

#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int execute_commands(const Arguments& args, Output& out) {
  const Recording recording = open_one_segment(args, args.open_file("REC"), out);
  StepSelection selection = select_step_range(args, recording);
  selection.requires_steps = false;
  if (out.is_json_mode()) out.start_list("commands");
  StepReader reader(recording, selection.step_range.from);
  for (RecordedStep step; reader.read_next(step);) {
    if (step.step > selection.step_range.to && !selection.includes_end) break;
    for (std::size_t index = 0; index < step.commands.size(); ++index) {
      const auto outcome = step.is_complete ? std::optional(step.outcomes[index]) : std::nullopt;
      const std::string line =
          format_command_line(recording.get_schema(), step.step, step.commands[index], outcome);
      out.is_json_mode() ? out.add_to_list(Json::wrap_serialized(line).serialize())
                         : out.write_raw(line + '\n');
    }
  }
  require_intact_recording(recording, selection, out);
  return exit_success;
}

}  // namespace

Subcommand make_commands_subcommand() {
  return {"commands",
          "Print a recording's commands as JSON Lines",
          execute_commands,
          {make_recording_parameter(), make_from_parameter(), make_to_parameter()}};
}

}  // namespace mka::cli
