#include "commands/desync_output.hpp"

#include <mka/save/file_system.hpp>

#include "frame/relaunch.hpp"

namespace mka::cli {
namespace {

constexpr std::uint64_t html_propagation_steps = 30;
constexpr std::uint64_t max_timeout_seconds = 1'000'000;

}  // namespace

Parameter make_html_parameter() {
  return {"--html", "FILE", "Also write the report as one web page"};
}

Parameter make_timeout_parameter() {
  return {"--timeout", "SECONDS",
          "Fail if a child process makes no progress for this long (default: 120)"};
}

Parameter make_trial_parameter() {
  return {"--trial", "NAME", "Run only this trial, and the control"};
}

SourcePtr open_input(const Arguments& args) {
  for (const char* output : {"--html", "-o"}) args.reject_overwrite("REC", output);
  return args.get_segment_source();
}

std::uint64_t get_propagation_steps(const Arguments& args) {
  return args.has_value("--html") ? html_propagation_steps : 0;
}

WorkerOptions get_worker_options(const Arguments& args) {
  WorkerOptions options{args.create_catalog().mod_folders};
  if (const auto seconds = args.get_number("--timeout", 1, max_timeout_seconds)) {
    options.timeout = std::chrono::seconds(*seconds);
  }
  return options;
}

Launcher create_side_launcher(const Arguments& args, const std::string& option) {
  if (!args.has_value(option)) return args.get_relauncher().create_worker_launcher();
  const std::string command = args.get_string(option);
  const std::size_t end = command.find_last_not_of(" \t\r\n");
  if (end == std::string::npos) throw Error(ErrorKind::usage, option + " is an empty command");
  return make_launcher(command.substr(0, end + 1));
}

AuditOptions get_audit_options(const Arguments& args) {
  AuditOptions options{.workers = get_worker_options(args),
                       .threads = args.get_thread_count(),
                       .propagation_steps = get_propagation_steps(args)};
  if (args.has_value("--trial")) options.only = get_trial_by_name(args.get_string("--trial"));
  options.schedule = args.get_number("--schedule").value_or(options.schedule);
  return options;
}

SuggestedCommand suggest_command(const Arguments& args, const std::string& subcommand,
                                 const std::vector<std::string>& options) {
  SuggestedCommand command{
      {args.get_program_name(), true}, {subcommand}, {args.get_string("REC"), true}};
  if (args.has_value("--segment"))
    command.insert(command.end(), {{"--segment"}, {args.get_string("--segment")}});
  for (const std::string& directory : args.get_strings("--mods"))
    command.insert(command.end(), {{"--mods"}, {directory, true}});
  for (const std::string& option : options) command.push_back({option});
  return command;
}

void print_fields(const std::vector<ReportField>& fields, Output& out) {
  for (const ReportField& field : fields)
    out.print_line("  {:<11} {}{}", field.label, field.text,
                   format_command(field.command, PathStyle::full));
}

void print_report(const Report& report, Output& out, std::size_t recorded_run) {
  out.print_line(report.is_ok ? TextStyle::success : TextStyle::error, "{}", report.summary);
  if (report.desync != nullptr) {
    set_desync_keys(*report.desync, recorded_run, out.get_json());
    print_fields(create_desync_fields(*report.desync), out);
  }
  print_fields(report.context, out);
  if (report.desync == nullptr) return;
  for (const DesyncNote& note : report.desync->notes) {
    // The field `Order` says the same.
    if (note.kind != NoteKind::reordered_rows) out.print_line("{}", format_note(note));
  }
}

void write_html_report(const Arguments& args, const Recording& recording, const Report& report,
                       Output& out) {
  if (!args.has_value("--html")) return;
  const std::string page = format_html_report(recording, report);
  AtomicFile file(args.get_path("--html"));
  file.append(std::as_bytes(std::span(page)));
  file.commit();
  out.print_line("Wrote {}", args.get_string("--html"));
  out.get_json().set("html", args.get_string("--html"));
}

}  // namespace mka::cli
