#include "commands/next_steps.hpp"

#include <utility>

#include "commands/desync_output.hpp"

namespace mka::cli {
namespace {

/// Returns a line with `purpose` and `command`, which replays `recording`, or else an alternative.
/// `request` says what the command does.
ReportField suggest_replay(const Advisor& advisor, const Recording& recording,
                           const NextStep& request, const std::string& purpose,
                           SuggestedCommand command) {
  if (auto alternative = advisor.find_alternative(request, recording))
    return {"Next", std::move(*alternative)};
  return {"Next", purpose + ": ", std::move(command)};
}

/// Returns whether the replayed run has a cell of the origin of `desync` for `debug` to watch.
bool has_replayed_cell(const Desync& desync) {
  if (desync.columns.empty()) return false;
  const DifferingColumn& origin = desync.columns[0];
  return origin.first_cell_by_index || (!origin.cells.empty() && origin.cells[0].values[1]);
}

}  // namespace

ReportField suggest_after_bisect(const Arguments& args, const Advisor& advisor,
                                 const Recording& recording, const Desync& desync) {
  if (desync.external_write) {
    return {"Next", "look for code that writes " + desync.external_write->column +
                        " between steps, such as the user interface"};
  }
  const auto suggest = [&](const std::string& purpose, const std::string& subcommand) {
    return suggest_replay(advisor, recording, {"Audit it", Advice::audit}, purpose,
                          suggest_command(args, subcommand));
  };
  if (desync.has_note(NoteKind::keyframe_mismatch))
    return suggest("for the write and its step", "audit");
  const auto& source = desync.divergence_source;
  if (source && !source->was_observed && has_replayed_cell(desync))
    return suggest("to stop at the write", "debug");
  return suggest("for a cause on this machine", "audit");
}

ReportField suggest_bisect(const Arguments& args, const Advisor& advisor,
                           const Recording& recording) {
  return suggest_replay(advisor, recording, {"Bisect it to locate that divergence", Advice::bisect},
                        "to locate that divergence", suggest_command(args, "bisect"));
}

ReportField suggest_after_diff(const Arguments& args, const Advisor& advisor,
                               const RecordingDiff& diff,
                               const std::vector<Recording>& recordings) {
  const Recording& recording = recordings[diff.groups[1][0]];
  return suggest_replay(
      advisor, recording, {"Bisect each, to see which diverges from a replay", Advice::bisect},
      "for each, to see which diverges from this build",
      {{args.get_program_name(), true}, {"bisect"}, {recording.get_name(), true}});
}

}  // namespace mka::cli
