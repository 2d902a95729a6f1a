#include <algorithm>
#include <format>

#include "commands/desync_output.hpp"
#include "commands/replay_options.hpp"
#include "commands/segments.hpp"
#include "frame/relaunch.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

void print_trials(const Audit& result, Output& out) {
  for (const auto& [trial, coverage, steps, note] : result.passed) {
    const TrialInfo& info = get_trial_info(trial);
    if (coverage == Coverage::skipped) {
      out.print_line("skipped  {:<12} {}", info.name, note);
    } else {
      out.print_line("same     {:<12} {}{}", info.name, info.method,
                     note.empty() ? "" : " (" + note + ")");
    }
  }
  if (result.finding) {
    const TrialInfo& info = get_trial_info(result.finding->trial);
    out.print_line(TextStyle::error, "DIFFERS  {:<12} {}", info.name, info.method);
  }
  out.print_blank_line();
}

SuggestedCommand suggest_reproduction_command(const Arguments& args, const AuditOptions& options,
                                              const Finding& finding) {
  if (finding.trial == Trial::recording) return suggest_command(args, "bisect", {"--threads 1"});
  std::vector<std::string> flags;
  if (finding.together_with.empty())
    flags.push_back(std::format("--trial {}", get_trial_info(finding.trial).name));
  if (finding.trial == Trial::schedule || options.schedule != AuditOptions().schedule)
    flags.push_back(std::format("--schedule {}", options.schedule));
  if (options.threads != 0) flags.push_back(std::format("--threads {}", options.threads));
  if (options.to) flags.push_back(std::format("--to {}", *options.to));
  if (options.thorough) flags.emplace_back("--thorough");
  return suggest_command(args, "audit", flags);
}

int execute_audit(const Arguments& args, Output& out) {
  const SourcePtr source = open_input(args);
  const Recording recording(source);
  const StepSelection selection = select_step_range(args, recording);
  AuditOptions options = get_audit_options(args);
  if (args.has_value("--to")) options.to = selection.step_range.to;
  options.thorough = args.has_value("--thorough");
  options.on_progress = out.create_progress_callback("Auditing");
  const Audit result =
      audit(source, args.get_relauncher().create_worker_launcher(), args.create_catalog(), options);

  print_trials(result, out);
  Report report = create_audit_report(result, recording.get_start_clock().calendar, out.get_json());
  if (result.finding) {
    const SuggestedCommand command = suggest_reproduction_command(args, options, *result.finding);
    report.context.push_back({"Repeat with", "", command});
    out.get_json().set("reproduce", format_command(command, PathStyle::full));
  } else if (std::ranges::contains(result.passed, Coverage::sampled, &PassedTrial::coverage)) {
    report.context.push_back({"Next", "to check every step, add --thorough"});
  }
  print_report(report, out);
  write_html_report(args, recording, report, out);
  require_intact_recording(
      recording, {.step_range = {}, .includes_end = selection.includes_end && report.is_ok}, out);
  return report.is_ok ? exit_success : exit_different;
}

}  // namespace

Subcommand make_audit_subcommand() {
  return {"audit",
          "Detect nondeterminism by replaying a recording under varied conditions",
          check_each_segment<execute_audit>,
          {make_recording_parameter(),
           make_to_parameter(),
           make_trial_parameter(),
           {"--thorough", "", "Run each trial separately, and at every step"},
           make_html_parameter(),
           make_timeout_parameter()},
          SharedOptions::simulation};
}

}  // namespace mka::cli
