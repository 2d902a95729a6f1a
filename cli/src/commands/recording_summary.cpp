#include "commands/recording_summary.hpp"

#include <array>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/segments.hpp>
#include <span>

#include "commands/replay_options.hpp"

namespace mka::cli {
namespace {

struct InspectedSegment {
  StepRange step_range = {};
  std::optional<Recording> recording = {};  ///< Empty if its first keyframe is corrupt.
  std::optional<Error> error = {};
};

std::vector<InspectedSegment> inspect_segments(const Recording& last) {
  std::vector<InspectedSegment> segments;
  for (const auto& [source, step_range] : split_into_segments(last.get_source())) {
    InspectedSegment segment{step_range};
    try {
      segment.recording = source == last.get_source() ? last : Recording(source);
      segment.error = segment.recording->find_corruption();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::damaged) throw;
      segment.error = error;
    }
    segments.push_back(std::move(segment));
  }
  return segments;
}

/// Sums over the segments of one file. One that cannot be opened adds only its steps.
struct RecordingTotals {
  std::uint64_t step_count = 0;
  std::uint64_t command_count = 0;
  std::uint64_t keyframe_bytes = 0;
  std::vector<std::uint64_t> keyframes = {};
  std::vector<std::uint64_t> replacements = {};
};

RecordingTotals sum_segments(std::span<const InspectedSegment> segments) {
  RecordingTotals totals;
  for (const auto& [step_range, recording, error] : segments) {
    totals.step_count += step_range.get_step_count();
    if (!recording) continue;
    totals.command_count += recording->get_command_count();
    for (const Keyframe& keyframe : recording->get_keyframes()) {
      totals.keyframes.push_back(keyframe.step);
      if (keyframe.is_replacement) totals.replacements.push_back(keyframe.step);
      totals.keyframe_bytes += keyframe.bytes;
    }
  }
  return totals;
}

void print_segments(std::span<const InspectedSegment> segments, const Calendar& calendar,
                    Output& out) {
  Json list = Json::make_array();
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const auto& [step_range, recording, error] = segments[index];
    const bool is_damaged =
        !recording || (error && recording->get_completion_status() != CompletionStatus::unfinished);
    if (segments.size() > 1) {
      out.print_line(
          is_damaged ? TextStyle::error : TextStyle::normal, "segment {:<4} {} to {}, {}",
          index + 1, calendar.format_step(step_range.from), calendar.format_step(step_range.to),
          is_damaged ? "damaged" : format_grouped_count(recording->get_command_count(), "command"));
    }
    list.push(
        Json::make_object({{"first_step", step_range.from},
                           {"step", step_range.to},
                           {"commands", recording ? Json(recording->get_command_count()) : Json()},
                           {"damaged", is_damaged}}));
  }
  out.get_json().set("segments", list);
}

/// Prints which changes the segments of an attached game's recording lack.
void print_history(std::span<const InspectedSegment> segments, Output& out) {
  Json list = Json::make_array();
  bool is_complete = true;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const std::optional<Recording>& recording = segments[index].recording;
    is_complete = is_complete && recording;
    if (!recording) continue;
    const Schema& schema = recording->get_schema();
    const std::vector<HistoryGap> gaps = find_history_gaps(*recording, segments[index].step_range);
    if (gaps.empty()) continue;
    is_complete = false;
    out.print_line(TextStyle::warning, "history      {}is missing {}",
                   segments.size() > 1 ? std::format("of segment {} ", index + 1) : "",
                   format_history_gaps(schema, gaps));
    for (const auto& [column, first_step, last_step, step_count] : gaps) {
      list.push(Json::make_object({{"segment", index + 1},
                                   {"table", schema.tables[column.table].name},
                                   {"column", schema[column].name},
                                   {"first_step", first_step},
                                   {"last_step", last_step},
                                   {"steps", step_count}}));
    }
  }
  if (is_complete) out.print_line("history      complete");
  out.get_json().set({{"history_complete", is_complete}, {"missing_history", list}});
}

void print_rewind_stats(const RewindStats& rewind_stats,
                        const std::vector<std::uint64_t>& replacements, Output& out) {
  if (rewind_stats.rewind_count > 0)
    out.print_line("rewound      {}", format_grouped_count(rewind_stats.rewind_count, "time"));
  if (rewind_stats.restart_count > 0)
    out.print_line(TextStyle::warning, "restarted    {}",
                   format_grouped_count(rewind_stats.restart_count, "time"));
  if (rewind_stats.discarded_step_count > 0)
    out.print_line("abandoned    {}",
                   format_grouped_count(rewind_stats.discarded_step_count, "step"));
  if (!replacements.empty()) {
    out.print_line("replaced     {}, the first at step {}",
                   format_grouped_count(replacements.size(), "state"), replacements[0]);
  }
  out.get_json().set({{"rewinds", rewind_stats.rewind_count},
                      {"restarts", rewind_stats.restart_count},
                      {"abandoned_steps", rewind_stats.discarded_step_count},
                      {"replacements", replacements}});
}

}  // namespace

std::optional<Error> print_recording(const Recording& recording, Output& out) {
  const std::vector<InspectedSegment> segments = inspect_segments(recording);
  const std::optional<Recording>& first_segment = segments.front().recording;
  const bool is_new_game = first_segment && first_segment->starts_new_game();
  const Calendar& calendar = recording.get_start_clock().calendar;
  const std::uint64_t first = segments.front().step_range.from;
  const std::uint64_t last = recording.get_last_step();
  const std::uint64_t fingerprint = recording.get_fingerprint(last);
  constexpr std::array status_names{"finished", "unfinished", "damaged"};
  const char* const status_name =
      status_names[static_cast<std::size_t>(recording.get_completion_status())];
  const auto [step_count, command_count, keyframe_bytes, keyframes, replacements] =
      sum_segments(segments);
  // The earlier segments are listed, so their steps don't count as discarded.
  RewindStats rewind_stats = recording.get_rewind_stats();
  rewind_stats.discarded_step_count -= step_count - (last - recording.get_first_step());

  out.print_line(TextStyle::bold, "{}: a recording of {}", recording.get_name(),
                 format_size(recording.get_file_bytes()));
  out.print_line("from         {}{}", calendar.format_step(first),
                 is_new_game ? ", a new game" : "");
  out.print_line("to           {}", calendar.format_step(last));
  out.print_line(recording.get_completion_status() == CompletionStatus::finished
                     ? TextStyle::normal
                     : TextStyle::warning,
                 "ending       {}{}", status_name, recording.is_salvaged() ? ", by salvage" : "");
  out.print_line("holds        {}, {}, {} ({})", format_grouped_count(step_count, "step"),
                 format_grouped_count(command_count, "command"),
                 format_grouped_count(keyframes.size(), "keyframe"), format_size(keyframe_bytes));
  if (can_have_history(recording)) print_history(segments, out);
  print_rewind_stats(rewind_stats, replacements, out);
  print_segments(segments, calendar, out);
  out.print_line("seed         {}", recording.get_start_clock().seed);
  out.print_line("fingerprint  {}", hash_text(fingerprint));
  set_state_keys(out, calendar, last, fingerprint);
  out.get_json().set({{"kind", "recording"},
                      {"format", recording.get_format_version()},
                      {"bytes", recording.get_file_bytes()},
                      {"seed", recording.get_start_clock().seed},
                      {"first_step", first},
                      {"steps", step_count},
                      {"commands", command_count},
                      {"keyframes", keyframes},
                      {"keyframe_bytes", keyframe_bytes},
                      {"new_game", is_new_game},
                      {"ending", status_name},
                      {"salvaged_recording", recording.is_salvaged()}});
  for (const InspectedSegment& segment : segments) {
    if (segment.error) return segment.error;
  }
  return std::nullopt;
}

int recover_recording(const SourcePtr& source, const Path& output, Workers& workers, Output& out) {
  const SalvagedRecording result = salvage_recording(source, output, workers);
  if (result.recording_count > 1) {
    out.print_line("The file holds {} different recordings, which are written separately.",
                   result.recording_count);
  }
  Json outputs = Json::make_array();
  for (const auto& [path, step_range] : result.outputs) {
    out.print_line("Wrote {}: {}, from step {} to step {}", format_path(path),
                   format_grouped_count(step_range.get_step_count(), "step"), step_range.from,
                   step_range.to);
    outputs.push(Json::make_object(
        {{"path", format_path(path)}, {"from", step_range.from}, {"step", step_range.to}}));
  }
  for (const std::string& loss : result.losses)
    out.print_line(TextStyle::warning, "Lost: {}", loss);
  if (result.losses.empty()) out.print_line("Nothing was lost.");
  out.get_json().set({{"parts", outputs},
                      {"recordings", result.recording_count},
                      {"lost", result.losses},
                      {"exact", result.losses.empty()}});
  return exit_success;
}

}  // namespace mka::cli
