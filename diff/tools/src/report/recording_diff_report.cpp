#include <format>
#include <mka/internal/report/counts.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/internal/text.hpp>
#include <string_view>

namespace mka {
namespace {

std::string_view get_setup_subject(SetupDifference::Kind kind) {
  switch (kind) {
    case SetupDifference::Kind::seed:
      return "seeds";
    case SetupDifference::Kind::settings:
      return "settings";
    case SetupDifference::Kind::mods:
      return "mods";
    case SetupDifference::Kind::content:
      return "content";
    case SetupDifference::Kind::rules_version:
      return "versions of the rules";
    case SetupDifference::Kind::build:
      break;
  }
  return "builds";
}

std::vector<std::string> get_recording_names(const std::vector<Recording>& recordings,
                                             const std::vector<std::size_t>& indices) {
  std::vector<std::string> names;
  names.reserve(indices.size());
  for (const std::size_t index : indices) names.push_back(recordings[index].get_name());
  return names;
}

std::vector<std::string> format_setup_differences(const RecordingDiff& diff,
                                                  const std::vector<Recording>& recordings) {
  std::vector<std::string> texts;
  texts.reserve(diff.setup_differences.size());
  for (const auto [kind, other] : diff.setup_differences) {
    texts.push_back(std::format("{} and {} have different {}", recordings[0].get_name(),
                                recordings[other].get_name(), get_setup_subject(kind)));
  }
  return texts;
}

}  // namespace

std::string format_recording_diff_summary(const RecordingDiff& diff, const Calendar& calendar) {
  const std::string steps = format_grouped_count(diff.shared_step_count, "step");
  const std::string step_label = calendar.format_step(diff.step);
  switch (diff.kind) {
    case DifferenceKind::none:
      return std::format("The recordings are the same in all of their {}.", steps);
    case DifferenceKind::length:
      return std::format("No desync in the {} that they share, but their step ranges differ.",
                         steps);
    case DifferenceKind::start:
      return std::format("They differ already at {}, the first that the groups share.", step_label);
    case DifferenceKind::commands:
      return std::format("They have different commands for {}, and agree until then.", step_label);
    case DifferenceKind::results:
      break;
  }
  return std::format("The same commands gave different results at {}.", step_label);
}

std::vector<ReportField> create_recording_diff_fields(const RecordingDiff& diff,
                                                      const std::vector<Recording>& recordings) {
  std::vector<ReportField> context;
  for (const std::string& name : get_recording_names(recordings, diff.outliers)) {
    context.push_back({context.empty() ? "Odd one out" : "", name});
  }
  for (std::size_t group = 0; group < diff.groups.size(); ++group) {
    const Recording& first = recordings[diff.groups[group][0]];
    std::string text = join_strings(get_recording_names(recordings, diff.groups[group]), ", ");
    if (diff.kind == DifferenceKind::length) {
      text += std::format(": steps {} to {}", first.get_first_step(), first.get_last_step());
    }
    if (diff.kind == DifferenceKind::commands && group < 2) {
      text += ": " + (diff.commands[group].empty() ? "no further command" : diff.commands[group]);
    }
    context.push_back({std::format("Group {}", group + 1), text});
  }
  for (const std::size_t index : diff.absent) {
    const Recording& recording = recordings[index];
    context.push_back({index == diff.absent[0] ? "Absent" : "",
                       std::format("{}: steps {} to {}", recording.get_name(),
                                   recording.get_first_step(), recording.get_last_step())});
  }
  for (const std::string& text : format_setup_differences(diff, recordings))
    context.push_back({"Note", text});
  return context;
}

void set_recording_diff_keys(const RecordingDiff& diff, const std::vector<Recording>& recordings,
                             Json& json) {
  const bool has_diverged = get_traits(diff.kind).is_divergence;
  const Calendar& calendar = recordings[0].get_start_clock().calendar;
  Json groups = Json::make_array();
  for (const auto& group : diff.groups) groups.push(get_recording_names(recordings, group));
  json.set({{"identical", diff.kind == DifferenceKind::none},
            {"diverged", has_diverged},
            {"difference", get_traits(diff.kind).name},
            {"steps_shared", diff.shared_step_count},
            {"unlike", format_setup_differences(diff, recordings)},
            {"groups", std::move(groups)},
            {"absent", get_recording_names(recordings, diff.absent)},
            {"odd_ones", get_recording_names(recordings, diff.outliers)}});
  if (has_diverged) {
    json.set({{"step", diff.step}, {"date", calendar.format_date(diff.step)}});
  }
}

}  // namespace mka
