#include <format>
#include <mka/diff/bisect.hpp>
#include <mka/diff/ticket.hpp>

#include "commands/desync_output.hpp"
#include "commands/next_steps.hpp"
#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "frame/relaunch.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

int finish_bisect(const Arguments& args, const Recording& recording, const Report& report,
                  Output& out, std::size_t recorded_run = 0) {
  const std::uint64_t last_step =
      report.desync != nullptr ? report.desync->step : recording.get_last_step();
  out.get_json().set(
      {{"diverged", !report.is_ok}, {"steps_checked", last_step - recording.get_first_step()}});
  print_report(report, out, recorded_run);
  write_html_report(args, recording, report, out);
  require_intact_recording(recording, {.step_range = {}, .includes_end = report.is_ok}, out);
  return report.is_ok ? exit_success : exit_different;
}

std::string format_step_count(const Recording& recording) {
  return format_grouped_count(
      recording.get_last_step() - recording.get_first_step(),
      recording.get_completion_status() == CompletionStatus::finished ? "step" : "complete step");
}

int bisect_file(const Arguments& args, const Recording& recording, const BisectOptions& options,
                Output& out) {
  const std::optional<Desync> desync = bisect(recording, args.create_catalog(), options);
  if (!desync) {
    return finish_bisect(args, recording,
                         {"No divergence in " + format_step_count(recording) + ".", true}, out);
  }
  const Identity& identity = recording.get_identity();
  const ReportField recorded_by{
      "Recorded by", identity.build + (identity.machine.empty() ? "" : ", " + identity.machine)};
  return finish_bisect(
      args, recording,
      {headline(*desync),
       false,
       {recorded_by, suggest_after_bisect(args, out.get_advisor(), recording, *desync)},
       &*desync},
      out);
}

int bisect_builds(const Arguments& args, const SourcePtr& source, const Recording& recording,
                  const BisectOptions& options, Output& out) {
  const SideComparison result =
      bisect_sides(source, {create_side_launcher(args, "--a"), create_side_launcher(args, "--b")},
                   get_worker_options(args), options);

  Report report{"The sides agree in " + format_step_count(recording) + ".", true};
  if (result.desync) report = {headline(*result.desync), false, {}, &*result.desync};
  Json sides = Json::make_array();
  for (const std::size_t side : {0U, 1U}) {
    const auto divergent_step = result.first_mismatch_steps[side];
    report.context.push_back(
        {side == 0 ? "Side a" : "Side b",
         result.builds[side] +
             (divergent_step
                  ? std::format("; diverges from the recording at step {}", *divergent_step)
                  : "; matches the recording")});
    sides.push(
        Json::make_object({{"build", result.builds[side]}, {"leaves_recording", divergent_step}}));
  }
  out.get_json().set("sides", sides);
  const auto [a_divergent_step, b_divergent_step] = result.first_mismatch_steps;
  if (a_divergent_step && b_divergent_step) {
    report.context.push_back(suggest_bisect(args, out.get_advisor(), recording));
  }
  if (result.desync || !a_divergent_step)
    return finish_bisect(args, recording, report, out,
                         a_divergent_step && !b_divergent_step ? 1 : 0);
  const Calendar& calendar = recording.get_start_clock().calendar;
  report.summary =
      std::format("The sides agree with each other, but both diverge from the recording at {}.",
                  calendar.format_step(*a_divergent_step));
  report.is_ok = false;
  out.get_json().set(
      {{"step", *a_divergent_step}, {"date", calendar.format_date(*a_divergent_step)}});
  return finish_bisect(args, recording, report, out);
}

BisectOptions get_bisect_options(const Arguments& args, const SourcePtr& recording,
                                 StepRange step_range, Output& out) {
  BisectOptions options{args.get_world_options(), get_propagation_steps(args),
                        create_step_progress_callback(step_range, "Replaying", out)};
  if (!args.has_value("--no-cause")) {
    options.cause = {recording,
                     args.get_relauncher().create_worker_launcher(),
                     {.workers = get_worker_options(args)}};
  }
  return options;
}

int bisect_ticket(const Arguments& args, const Ticket& ticket, Output& out) {
  if (args.has_value("--a") || args.has_value("--b")) {
    throw Error(ErrorKind::usage, "--a and --b require a recording, but this file is a ticket",
                "Extract its recording with --unpack DIRECTORY", ticket.name);
  }
  if (args.has_value("--html") && !ticket.recording) {
    throw Error(ErrorKind::usage, "--html requires a recording, and this ticket has none", {},
                ticket.name);
  }
  const LiveDesync& live = ticket.desync;
  const Desync desync =
      bisect(ticket, args.create_catalog(),
             get_bisect_options(args, ticket.recording, {0, live.report.step}, out));
  Report report{headline(desync),
                false,
                {{"Ticket of", "the " + desync.runs[live.local_run]},
                 {"Guest", live.builds[0]},
                 {"Host", live.builds[1]}},
                &desync};
  out.get_json().set({{"ticket_of", desync.runs[live.local_run]},
                      {"builds", std::vector{live.builds[0], live.builds[1]}}});
  if (!args.has_value("--unpack")) {
    report.context.push_back(
        {"Next", "for its saves and recording: ", suggest_command(args, "bisect", {"--unpack ."})});
  }
  print_report(report, out, live.local_run);
  if (args.has_value("--html")) write_html_report(args, Recording(ticket.recording), report, out);
  if (!args.has_value("--unpack")) return exit_different;
  std::vector<std::string> written;
  for (const Path& path : unpack_ticket(ticket, args.get_path("--unpack"))) {
    out.print_line("Wrote {}", written.emplace_back(format_path(path)));
  }
  out.get_json().set("unpacked", written);
  return exit_different;
}

int execute_bisect(const Arguments& args, Output& out) {
  const SourcePtr source = open_input(args);
  if (is_desync_bundle(*source)) return bisect_ticket(args, read_ticket(source), out);
  const Recording recording(source);
  if (args.has_value("--unpack")) {
    throw Error(ErrorKind::usage, "--unpack requires a ticket, but this file is a recording", {},
                source->get_name());
  }
  const BisectOptions options = get_bisect_options(
      args, source, {recording.get_first_step(), recording.get_last_step()}, out);
  return args.has_value("--a") || args.has_value("--b")
             ? bisect_builds(args, source, recording, options, out)
             : bisect_file(args, recording, options, out);
}

}  // namespace

Subcommand make_bisect_subcommand() {
  return {"bisect",
          "Find where a replay diverges from its recording, or where two builds diverge",
          check_each_segment<execute_bisect>,
          {make_recording_parameter(),
           {"--a", "COMMAND", "The command that starts the mka of side a (default: this program)"},
           {"--b", "COMMAND", "The command that starts the mka of side b (default: this program)"},
           {"--no-cause", "", "Skip the search for a cause, which takes several replays"},
           {"--unpack", "DIRECTORY", "If REC is a live session's ticket, extract its files here"},
           make_html_parameter(),
           make_timeout_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
