#include <format>
#include <mka/diff/shrink.hpp>

#include "commands/desync_output.hpp"
#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "frame/relaunch.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

std::uint64_t count_recorded_steps(const Recording& recording) {
  return recording.get_last_step() - recording.get_first_step() +
         (recording.has_unfinished_step() ? 1 : 0);
}

int execute_shrink(const Arguments& args, Output& out) {
  const SourcePtr source = open_input(args);
  const Recording before(source);
  if (before.get_completion_status() == CompletionStatus::corrupt)
    require_intact_recording(before, {}, out);
  // Open the output before the search, so that an invalid path fails early.
  AtomicFile file(args.get_path("-o"));
  const ShrinkOptions options{args.get_world_options(), get_audit_options(args),
                              out.create_progress_callback("Attempts")};
  const ShrinkResult shrunk =
      shrink(source, args.get_relauncher().create_worker_launcher(WorkerMessages::hidden),
             args.create_catalog(), options);
  const Recording after(shrunk.recording);
  Bytes buffer;
  file.append(shrunk.recording->read(0, static_cast<std::size_t>(after.get_file_bytes()), buffer));
  file.commit();

  out.print_line("Wrote {}, which still {}", args.get_string("-o"), shrunk.failure_signature);
  print_fields(
      {{"Steps", std::format("{}, down from {}; it starts at {}",
                             format_grouped_count(count_recorded_steps(after)),
                             format_grouped_count(count_recorded_steps(before)),
                             after.get_start_clock().calendar.format_step(after.get_first_step()))},
       {"Commands", std::format("{}, down from {}", format_grouped_count(after.get_command_count()),
                                format_grouped_count(before.get_command_count()))}},
      out);
  out.get_json().set({{"path", args.get_string("-o")},
                      {"symptom", shrunk.failure_signature},
                      {"from", after.get_first_step()},
                      {"steps", count_recorded_steps(after)},
                      {"commands", after.get_command_count()},
                      {"steps_before", count_recorded_steps(before)},
                      {"commands_before", before.get_command_count()},
                      {"attempts", shrunk.attempt_count}});
  return exit_success;
}

}  // namespace

Subcommand make_shrink_subcommand() {
  return {"shrink",
          "Minimize a failing recording's steps and commands",
          try_each_segment<execute_shrink>,
          {make_recording_parameter(),
           {"-o", "FILE", "The new recording", Cardinality::once},
           make_trial_parameter(),
           make_timeout_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
