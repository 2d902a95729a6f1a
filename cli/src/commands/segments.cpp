#include "commands/segments.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/segments.hpp>
#include <mka/replay/verify.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka::cli {
namespace {

using SegmentList = std::vector<RecordingSegment>;

struct SelectedSegment {
  /// The arguments for this segment. `--from` and `--to` are removed if they lie in another
  /// segment, and `--save` unless this is the last segment.
  Arguments arguments;
  std::size_t number = 1;
  StepRange step_range = {};
};

struct StepBounds {
  std::optional<std::uint64_t> from;
  std::optional<std::uint64_t> to;
};

std::optional<std::size_t> find_last_segment_with(const SegmentList& segments, std::uint64_t step) {
  for (std::size_t index = segments.size(); index > 0; --index) {
    const StepRange step_range = segments[index - 1].range;
    if (step >= step_range.from && step <= step_range.to) return index - 1;
  }
  return std::nullopt;
}

/// Returns the indices of the segments that overlap `bounds`, or none if a bound is in no segment.
std::vector<std::size_t> list_segments_within(const SegmentList& segments, StepBounds bounds,
                                              bool saves_end) {
  for (const auto step : {bounds.from, bounds.to}) {
    if (step && !find_last_segment_with(segments, *step)) return {};
  }
  std::size_t last_index = segments.size() - 1;
  if (saves_end && bounds.to) last_index = find_last_segment_with(segments, *bounds.to).value();
  std::vector<std::size_t> indices = list_segments_to_check(segments);
  std::erase_if(indices, [&](std::size_t index) {
    const StepRange step_range = segments[index].range;
    return index > last_index || step_range.to < bounds.from.value_or(0) ||
           step_range.from > bounds.to.value_or(no_limit);
  });
  if (saves_end && (indices.empty() || indices.back() != last_index)) indices.push_back(last_index);
  return indices;
}

int run_on_segment(const SelectedSegment& segment, bool prints_header, Output& out,
                   const std::function<int(const Arguments&, Output&)>& run) {
  if (prints_header) {
    out.print_line(TextStyle::bold, "Segment {}: steps {} to {}", segment.number,
                   segment.step_range.from, segment.step_range.to);
  }
  if (segment.arguments.has_value("--segment")) out.get_json().set("segment", segment.number);
  return run(segment.arguments, out);
}

/// Returns the segments of `file` that `--segment` names, or else all that have steps from `--from`
/// to `--to`, in order. If the arguments select one step or state, returns only the last segment
/// that holds it. The result is never empty.
std::vector<SelectedSegment> select_segments(const Arguments& args, const SourcePtr& file) {
  const SegmentList segments = split_into_segments(file);
  const auto select_index = [&](std::size_t index) {
    const auto number =
        segments.size() > 1 ? std::optional<std::uint64_t>(index + 1) : std::nullopt;
    return SelectedSegment{args.copy_with_segment(number, segments[index].source), index + 1,
                           segments[index].range};
  };
  if (const auto number = args.get_number("--segment", 1, segments.size()))
    return {select_index(static_cast<std::size_t>(*number - 1))};
  if (segments.size() == 1) return {select_index(0)};

  const Calendar calendar = Recording(file).get_start_clock().calendar;
  const StepBounds bounds{args.get_step("--from", calendar), args.get_step("--to", calendar)};
  auto single_step = args.get_step("--at", calendar);
  if (args.has_value("--save") && !bounds.from) single_step = bounds.to;
  std::vector<SelectedSegment> selected;
  if (!single_step) {
    for (const std::size_t index :
         list_segments_within(segments, bounds, args.has_value("--save"))) {
      if (!selected.empty()) selected.back().arguments.remove_option("--save");
      SelectedSegment& segment = selected.emplace_back(select_index(index));
      if (bounds.from && *bounds.from < segment.step_range.from)
        segment.arguments.remove_option("--from");
      if (bounds.to && *bounds.to > segment.step_range.to) segment.arguments.remove_option("--to");
    }
  }
  if (!selected.empty()) return selected;
  // If the step is in no segment, the command reports that for the last.
  const std::uint64_t step = single_step.value_or(bounds.from.value_or(bounds.to.value_or(0)));
  return {select_index(find_last_segment_with(segments, step).value_or(segments.size() - 1))};
}

}  // namespace

Recording open_one_segment(const Arguments& args, const SourcePtr& file, Output& out) {
  const std::vector<SelectedSegment> segments = select_segments(args, file);
  const auto chosen = std::find_if(segments.rbegin(), segments.rend(), [&](const auto& segment) {
    return segment.arguments.has_value("--from") == args.has_value("--from") &&
           segment.arguments.has_value("--to") == args.has_value("--to");
  });
  if (chosen == segments.rend()) {
    throw Error(ErrorKind::usage,
                "--from and --to are in different segments, and this command reads one segment",
                "Select each with --segment N; 'mka info' lists them", file->get_name());
  }
  for (const auto& [arguments, number, step_range] : segments) {
    if (number == chosen->number) continue;
    out.print_warning(std::format("segment {}, steps {} to {}, is skipped; --segment {} selects it",
                                  number, step_range.from, step_range.to, number));
  }
  if (chosen->arguments.has_value("--segment")) out.get_json().set("segment", chosen->number);
  return Recording(chosen->arguments.get_segment_source());
}

int check_each_segment(const Arguments& args, Output& out,
                       const std::function<int(const Arguments&, Output&)>& run) {
  const std::vector<SelectedSegment> segments = select_segments(args, args.open_file("REC"));
  for (const SelectedSegment& segment : segments) {
    if (const int status = run_on_segment(segment, segments.size() > 1, out, run);
        status != exit_success)
      return status;
  }
  return exit_success;
}

void report_continuation(const Arguments& args, Output& out) try {
  if (!real_file_system().get_status(args.get_path("REC")).is_file) return;
  if (const SourcePtr next = open_next_in_series(args.open_file("REC"))) {
    out.print_warning(
        std::format("the game continues in {}, which was not checked; 'corpus verify' checks "
                    "a whole directory",
                    next->get_name()));
  }
} catch (const Error& error) {
  if (!args.has_value("--to") && !args.has_value("--segment")) throw;
  out.print_warning(error.cause());
}

int try_each_segment(const Arguments& args, Output& out, SegmentCommand run) {
  const std::vector<SelectedSegment> segments = select_segments(args, args.open_file("REC"));
  if (segments.size() == 1) return run_on_segment(segments[0], false, out, run);
  std::string causes;
  NextStep next_step;
  for (const SelectedSegment& segment : segments) {
    try {
      return run_on_segment(segment, true, out, run);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::usage) throw;
      out.print_line("Skipped: {}.", error.cause());
      causes += std::format("{}in segment {}, {}", causes.empty() ? "" : "; ", segment.number,
                            error.cause());
      next_step = error.next();
    }
  }
  throw Error(ErrorKind::usage, causes, next_step, args.get_string("REC"));
}

}  // namespace mka::cli
