
#include <algorithm>
#include <cmath>
#include <format>
#include <mka/internal/replay/cell_tracer.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/replay/trace.hpp>
#include <mka/state/rows.hpp>

#include "handlers.hpp"
#include "histogram.hpp"

namespace mka::view {
namespace {

constexpr std::uint64_t max_activity_bars = 240;
constexpr std::uint64_t max_points = 600;
constexpr std::size_t command_page_size = 50;
constexpr std::size_t max_commands_per_step = 2'000;
constexpr std::size_t change_page_size = 50;

Json create_optional_error_json(const OpenFiles& files, const std::optional<Error>& error) {
  return error ? create_error_json(files, *error) : Json();
}

/// Calls `callback` with the recording's states. Returns any error but a usage error instead of
/// throwing it, so that the caller can send partial results.
std::optional<Error> try_replay(OpenFiles& files, const Request& request,
                                std::optional<std::uint64_t> segment_number,
                                const std::function<void(RecordedStates&)>& callback) try {
  files.use_recorded_states(request.get_string("file"), segment_number, request, callback);
  return std::nullopt;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::usage) throw;
  return error;
}

/// Parses `text` as a row identity that is stable across steps. An index is accepted only if the
/// table has no identifying columns.
RowIdentity parse_tracked_row(const Schema& schema, std::size_t table, const std::string& text) {
  if (auto identity = parse_row_identity(schema, table, text)) return *identity;
  const TableInfo& info = schema.tables[table];
  const auto row = parse_cell(Type::u64, text);
  if (row && count_identifying_columns(info) == 0) return {*row};
  throw Error(ErrorKind::usage,
              std::format("'{}' does not identify a row of {} across steps", text, info.name),
              "Open the row, and choose History beside one of its values");
}

/// Returns the plot point for `state`: the requested cell, or the column's sum if the request has
/// no row.
Json create_point_json(const StateView& state, const Request& request) {
  const Schema& schema = state.schema();
  const ColumnRef column =
      schema.column_named(request.get_string("table"), request.get_string("column"));
  const Type type = schema[column].type;
  std::optional<std::string> text;
  double number = NAN;
  if (!request.has_parameter("row")) {
    if (!get_traits(type).is_number && type != Type::boolean) {
      throw Error(ErrorKind::usage,
                  schema.format_column_name(column) + " is not numeric, so it has no total",
                  "Specify a row, or choose a column of numbers");
    }
    number = 0;
    for (std::size_t chunk = 0; chunk < count_chunks(state.rows(column.table)); ++chunk) {
      const RowRange rows = get_chunk_range(state.rows(column.table), chunk);
      for (const std::uint64_t raw : read_cells(state, column, rows))
        number += to_double(type, raw);
    }
    text = format_rounded(number);
  } else if (const auto row =
                 find_row(state, column.table,
                          parse_tracked_row(schema, column.table, request.get_string("row")))) {
    const std::uint64_t raw = read_cell(state, column, *row);
    text = cell_text(state, column, raw);
    if (get_traits(type).is_scalar || type == Type::ref || type == Type::boolean)
      number = to_double(type, raw);
  }
  const Clock clock = read_clock(state);
  Json point = create_step_json(clock.calendar, clock.step);
  point.set({{"value", text}, {"number", std::isfinite(number) ? Json(number) : Json()}});
  return point;
}

/// Returns evenly spaced steps, or evenly spaced keyframe steps unless `has_all_steps`. Always
/// includes the last.
std::vector<std::uint64_t> select_plot_steps(const Recording& recording, bool has_all_steps) {
  const std::uint64_t last = has_all_steps ? recording.get_last_step() - recording.get_first_step()
                                           : recording.get_keyframes().size() - 1;
  std::vector<std::uint64_t> steps;
  for (std::uint64_t index = 0; index < last; index += last / max_points + 1)
    steps.push_back(index);
  steps.push_back(last);
  for (std::uint64_t& index : steps) {
    index = has_all_steps ? recording.get_first_step() + index
                          : recording.get_keyframes()[static_cast<std::size_t>(index)].step;
  }
  return steps;
}

Json create_change_json(const Recording& recording, const TracedChange& change) {
  Json json = create_step_json(recording.get_start_clock().calendar, change.step);
  json.set({{"before", change.before_text}, {"after", change.after_text}, {"by", change.writer}});
  return json;
}

ColumnRef get_requested_column(const Schema& schema, const Request& request) {
  return schema.column_named(request.get_string("table"), request.get_string("column"));
}

/// Describes the changes that `recording` lacks. Returns null if it has no change logs.
Json create_history_json(const Recording& recording, bool has_change_logs) {
  if (!has_change_logs) return {};
  const auto gaps =
      find_history_gaps(recording, {recording.get_first_step(), recording.get_last_step()});
  return Json::make_object({{"missing", format_history_gaps(recording.get_schema(), gaps)}});
}

}  // namespace

Json describe_timeline(OpenFiles& files, const Request& request) {
  const Recording recording = files.get_recording(request);
  const std::uint64_t first = recording.get_first_step();
  const std::uint64_t steps = std::max<std::uint64_t>(1, recording.get_last_step() - first);
  std::vector<std::size_t> activity(static_cast<std::size_t>(std::min(steps, max_activity_bars)));
  bool has_change_logs = false;
  RecordedStep step;
  for (StepReader reader(recording); reader.read_next(step) && step.is_complete;) {
    const auto bar = static_cast<std::size_t>((step.step - first - 1) * activity.size() / steps);
    activity.at(bar) += step.commands.size();
    has_change_logs = has_change_logs || !step.digest.change_log.empty();
    request.report_progress("Reading", step.step, recording.get_last_step());
  }
  Json keyframes = Json::make_array();
  for (const Keyframe& keyframe : recording.get_keyframes()) keyframes.push(keyframe.step);
  const Calendar& calendar = recording.get_start_clock().calendar;
  Json segments = Json::make_array();
  for (const RecordingSegment& segment : files.get_segments(request.get_string("file"))) {
    segments.push(Json::make_object({{"first", create_step_json(calendar, segment.range.from)},
                                     {"last", create_step_json(calendar, segment.range.to)}}));
  }
  return Json::make_object(
      {{"segments", segments},
       {"first", create_step_json(calendar, first)},
       {"last", create_step_json(calendar, recording.get_last_step())},
       {"keyframes", keyframes},
       {"activity", activity},
       {"commands", recording.get_command_count()},
       {"ending", create_optional_error_json(files, recording.find_completion_error())},
       {"history", create_history_json(recording, has_change_logs)},
       {"unplayable", create_optional_error_json(files, files.find_incompatibility(request))}});
}

Json list_commands(OpenFiles& files, const Request& request) {
  const Recording recording = files.get_recording(request);
  const std::uint64_t from = request.get_number("from").value_or(recording.get_first_step());
  require_step_range(recording, {from, from});
  Json commands = Json::make_array();
  std::size_t count = 0;
  std::optional<std::uint64_t> next;
  RecordedStep step;
  // Start at the step that produced the state `from`.
  for (StepReader reader(recording, std::max(from, recording.get_first_step() + 1) - 1);
       reader.read_next(step);) {
    if (count >= command_page_size && step.is_complete && !step.commands.empty()) {
      next = step.step;
      break;
    }
    for (std::size_t index = 0; index < std::min(step.commands.size(), max_commands_per_step);
         ++index) {
      const auto outcome = step.is_complete ? std::optional(step.outcomes[index]) : std::nullopt;
      Json command = create_step_json(recording.get_start_clock().calendar, step.step);
      command.set("line", Json::wrap_serialized(format_command_line(
                              recording.get_schema(), step.step, step.commands[index], outcome)));
      commands.push(command);
      ++count;
    }
  }
  return Json::make_object({{"commands", commands}, {"next", next}});
}

/// Verifies the entire file, regardless of the displayed segment.
Json verify_recording(OpenFiles& files, const Request& request) {
  std::uint64_t step = 0;
  const auto verify_segment = [&](RecordedStates& states) {
    const Recording& recording = states.get_recording();
    const StepRange all_steps{recording.get_first_step(), recording.get_last_step()};
    Player& player = states.replay_to(all_steps.from);
    const Verification result =
        verify(player, all_steps, create_progress_callback(all_steps.to, "Checking", request));
    step = result.step;
    if (result.divergence) throw make_divergence_error(player, *result.divergence);
    if (result.broken_invariant)
      throw make_invariant_error(*result.broken_invariant, player.world().clock());
    if (result.error) throw Error(*result.error);
  };
  const std::vector<RecordingSegment> segments = files.get_segments(request.get_string("file"));
  std::optional<Error> failure;
  std::size_t segment_number = 0;
  for (const std::size_t index : list_segments_to_check(segments)) {
    segment_number = index + 1;
    step = segments[index].range.from;
    failure = try_replay(files, request, segment_number, verify_segment);
    if (failure) break;
  }
  return Json::make_object({{"segment", segment_number},
                            {"step", step},
                            {"failure", create_optional_error_json(files, failure)}});
}

Json plot_values(OpenFiles& files, const Request& request) {
  const bool is_replayable = !files.find_incompatibility(request);
  Json points = Json::make_array();
  const auto failure =
      try_replay(files, request, request.get_number("segment"), [&](RecordedStates& states) {
        const ProgressCallback on_progress =
            create_progress_callback(states.get_recording().get_last_step(), "Plotting", request);
        const Recording& recording = states.get_recording();
        const Schema& schema = recording.get_schema();
        const StepRange all_steps{recording.get_first_step(), recording.get_last_step()};
        const auto columns =
            can_have_history(recording)
                ? list_column_with_keys(schema, get_requested_column(schema, request))
                : std::vector<ColumnRef>();
        const bool has_all_steps =
            is_replayable ||
            (!columns.empty() && find_blocking_gaps(recording, all_steps, columns).empty());
        for (const std::uint64_t step : select_plot_steps(recording, has_all_steps)) {
          points.push(create_point_json(states.at(step, on_progress, columns), request));
          on_progress(step, states.get_recording().get_last_step());
        }
      });
  return Json::make_object(
      {{"points", points}, {"failure", create_optional_error_json(files, failure)}});
}

Json trace_changes(OpenFiles& files, const Request& request) {
  Json changes = Json::make_array();
  std::size_t count = 0;
  bool has_more = false;
  const auto failure =
      try_replay(files, request, request.get_number("segment"), [&](RecordedStates& states) {
        const Recording& recording = states.get_recording();
        const std::uint64_t last = recording.get_last_step();
        // Start at the step that produced the displayed state.
        const std::uint64_t from =
            std::max(request.get_number("step").value_or(0), recording.get_first_step() + 1) - 1;
        const ProgressCallback on_progress = create_progress_callback(last, "Tracing", request);
        CellTracer tracer(
            states, {from, last},
            [&](const Schema& schema) { return get_requested_column(schema, request); },
            on_progress);
        const Schema& schema = tracer.get_state().schema();
        const ColumnRef column = get_requested_column(schema, request);
        const TracedCell cell{column,
                              parse_tracked_row(schema, column.table, request.get_string("row"))};
        const auto on_change = [&](const TracedChange& change) {
          changes.push(create_change_json(recording, change));
          ++count;
        };
        while (tracer.get_step() < last && count < change_page_size) {
          if (const auto divergence = tracer.trace_to(cell, tracer.get_step() + 1, on_change))
            throw make_divergence_error(*tracer.get_player(), *divergence);
          on_progress(tracer.get_step(), last);
        }
        has_more = tracer.get_step() < last;
      });
  return Json::make_object({{"changes", changes},
                            {"more", has_more},
                            {"failure", create_optional_error_json(files, failure)}});
}

}  // namespace mka::view
