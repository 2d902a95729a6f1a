#pragma once

#include <cstdint>
#include <mka/diff/audit.hpp>
#include <mka/internal/report/results.hpp>
#include <string>
#include <vector>

#include "frame/subcommand.hpp"

// Options and output shared by the subcommands that locate a divergence.

namespace mka::cli {

Parameter make_html_parameter();
Parameter make_timeout_parameter();
Parameter make_trial_parameter();

/// Opens the selected segment of REC. Throws `ErrorKind::usage` if `--html` or `-o` names REC.
SourcePtr open_input(const Arguments& args);
/// Returns the number of steps over which to track a divergence's propagation. It is 0 without
/// `--html`, as only that report shows it.
std::uint64_t get_propagation_steps(const Arguments& args);
WorkerOptions get_worker_options(const Arguments& args);
/// Returns a launcher of the command in `option`, or without that option, of this program.
Launcher create_side_launcher(const Arguments& args, const std::string& option);
/// Returns the options set by `--trial`, `--threads`, `--schedule`, `--timeout` and `--html`.
AuditOptions get_audit_options(const Arguments& args);
/// Returns "mka SUBCOMMAND REC", with the segment and the mods of `args`, and then `options`.
SuggestedCommand suggest_command(const Arguments& args, const std::string& subcommand,
                                 const std::vector<std::string>& options = {});

void print_fields(const std::vector<ReportField>& fields, Output& out);
/// Prints `report`, and sets the JSON keys of its desync. `recorded_run` is the index of the run
/// whose value goes under the key "recorded".
void print_report(const Report& report, Output& out, std::size_t recorded_run = 0);
/// Writes `report` to the path in `--html`, if that option is set, and prints the path.
void write_html_report(const Arguments& args, const Recording& recording, const Report& report,
                       Output& out);

/// Executes `diff` for the recordings in `files`, and returns the exit code.
int compare_recordings(const Arguments& args, const std::vector<SourcePtr>& files, Output& out);

}  // namespace mka::cli
