#include <format>
#include <mka/replay/join.hpp>

#include "commands/replay_options.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int execute_join(const Arguments& args, Output& out) {
  std::vector<Recording> sessions;
  for (const Path& path : args.get_paths("REC")) {
    require_distinct_files(path, args.get_path("-o"));
    sessions.emplace_back(path);
  }
  const JoinResult joined = join_recordings(sessions, args.get_path("-o"),
                                            {.allow_changes = args.has_value("--allow-changes")});

  Json session_list = Json::make_array();
  std::uint64_t step_count = 0;
  for (const auto& [included, omitted_count, changed, index] : joined.sessions) {
    step_count += included.get_step_count();
    out.print_line(
        "{}: {} from step {}{}{}", sessions[index].get_name(),
        format_grouped_count(included.get_step_count(), "step"), included.from,
        changed ? ", where it replaces the state" : "",
        omitted_count == 0
            ? ""
            : std::format("; {} more omitted, as they are on a discarded branch", omitted_count));
    session_list.push(Json::make_object({{"path", sessions[index].get_name()},
                                         {"from", included.from},
                                         {"steps", included.get_step_count()},
                                         {"left_out", omitted_count},
                                         {"changed", changed}}));
  }
  for (const auto& [index, number, steps] : joined.omitted_segments) {
    out.print_warning(std::format(
        "segment {} of {}, steps {} to {}, is omitted, as a later segment continues the result",
        number, sessions[index].get_name(), steps.from, steps.to));
  }
  const Calendar& calendar = sessions[0].get_start_clock().calendar;
  const StepRange step_range{joined.sessions.front().included_range.from, joined.range.to};
  out.print_line("Wrote {}: {} to {}, {}", args.get_string("-o"),
                 calendar.format_step(step_range.from), calendar.format_step(step_range.to),
                 format_size(joined.file_bytes));
  set_state_keys(out, calendar, step_range.to, sessions.back().get_fingerprint(step_range.to));
  out.get_json().set({{"path", args.get_string("-o")},
                      {"from", step_range.from},
                      {"steps", step_count},
                      {"sittings", session_list},
                      {"bytes", joined.file_bytes},
                      {"finished", joined.is_finished}});
  if (!joined.is_finished)
    out.print_warning("the last session is unfinished, so the output is unfinished too");
  return exit_success;
}

}  // namespace

Subcommand make_join_subcommand() {
  return {
      "join",
      "Merge the recordings of several sessions into one",
      execute_join,
      {{"REC", "", "The recordings, in chronological order", Cardinality::at_least_once},
       {"--allow-changes", "", "Let a session start from a changed state, such as an edited save"},
       {"-o", "FILE", "The new recording", Cardinality::once}}};
}

}  // namespace mka::cli
