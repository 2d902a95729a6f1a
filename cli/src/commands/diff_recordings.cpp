
#include <algorithm>
#include <mka/internal/diff/run_diff.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/internal/report/results.hpp>
#include <optional>

#include "commands/desync_output.hpp"
#include "commands/next_steps.hpp"
#include "commands/replay_options.hpp"

namespace mka::cli {

int compare_recordings(const Arguments& args, const std::vector<SourcePtr>& files, Output& out) {
  std::optional<Error> first_corruption;
  const RunDiff result = diff_runs(files, [&](const Recording& recording) {
    if (!first_corruption) first_corruption = recording.find_corruption();
  });
  const RecordingDiff& diff = result.diff;
  const std::vector<Recording>& recordings = result.recordings;
  const bool is_identical = diff.kind == DifferenceKind::none;
  const bool has_diverged = get_traits(diff.kind).is_divergence;
  for (const Recording& recording : recordings) {
    // A file with a corrupt keyframe is not identical to another, even if all steps are equal.
    if (!is_identical || !first_corruption ||
        recording.get_completion_status() != CompletionStatus::finished)
      continue;
    if (const auto corruption = recording.find_corruption()) throw Error(*corruption);
  }
  const Calendar& calendar = recordings[0].get_start_clock().calendar;
  set_recording_diff_keys(diff, recordings, out.get_json());
  std::vector<ReportField> context = create_recording_diff_fields(diff, recordings);
  if (diff.kind == DifferenceKind::results)
    context.push_back(suggest_after_diff(args, out.get_advisor(), diff, recordings));
  if (has_diverged && recordings[0].is_watched()) {
    const std::string& name = recordings[0].get_identity().game;
    const std::uint64_t number =
        find_watch_number(utf8_path(files[0]->get_name())).value_or(1) + result.file_number - 1;
    context.insert(context.begin(), {"Watch", format_watch_label(number, name)});
    out.get_json().set({{"watch", number}, {"watch_name", name}});
  }
  for (const std::size_t index : result.longer_runs)
    context.push_back({"Note", "the run of " + files[index]->get_name() + " has more recordings"});
  print_report({format_recording_diff_summary(diff, calendar), is_identical, context,
                diff.desync ? &*diff.desync : nullptr},
               out);
  if (!has_diverged && first_corruption) throw Error(*first_corruption);
  for (const Recording& recording : recordings) {
    if (has_diverged)
      require_intact_recording(recording, {.step_range = {}, .includes_end = false}, out);
  }
  return is_identical ? exit_success : exit_different;
}

}  // namespace mka::cli
