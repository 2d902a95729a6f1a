#include <algorithm>
#include <array>
#include <format>
#include <mka/internal/report/comparison.hpp>
#include <mka/internal/report/counts.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/internal/text.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::array<const char*, 2> compared_side_names{"a", "b"};
constexpr std::size_t max_listed_ignored_columns = 8;

struct UnsharedReasonText {
  std::string_view name;  ///< In JSON.
  std::string_view description;
};

/// In the order of `UnsharedColumn::Reason`.
constexpr auto unshared_reason_texts = std::to_array<UnsharedReasonText>({
    {"only_in_a", "only a has it"},
    {"only_in_b", "only b has it"},
    {"type", "its type differs"},
    {"key", "its rows or its targets have different keys"},
    {"numbering", "its names have different numbers"},
});

bool is_recording_side(const ComparedSide& side) { return std::holds_alternative<SourcePtr>(side); }

std::string format_watch(const WatchPosition& position) {
  return format_watch_label(position.watch_number, position.watch_name);
}

std::string format_comparison_summary(const std::array<ComparedSide, 2>& sides,
                                      const ProgramComparison& result) {
  if (result.desync) return headline(*result.desync);
  const char* const subject =
      std::ranges::any_of(sides, is_recording_side) ? "The runs" : "The programs";
  const std::string ticks = format_grouped_count(result.tick_count, "tick");
  if (result.ended_first) {
    return std::format("{} agree in {}, but then '{}' ends and the other continues.", subject,
                       ticks, compared_side_names[*result.ended_first]);
  }
  if (result.started_later) {
    return std::format("{} agree in {}, but '{}' lacks the other's first ticks.", subject, ticks,
                       compared_side_names[*result.started_later]);
  }
  const bool is_partial = !result.unshared_columns.empty() || !result.ignored_columns.empty();
  return std::format("{} agree in {}{}{}.", subject,
                     result.is_stopped_early ? "their first " : "all of their ", ticks,
                     is_partial ? ", on the compared columns" : "");
}

void add_position_fields(const ProgramComparison& result, std::vector<ReportField>& fields) {
  const auto& [a, b] = result.positions;
  if (result.desync && a.watch_number == b.watch_number) {
    fields.push_back({"Watch", format_watch(a)});
  } else if (result.desync || result.ended_first) {
    fields.push_back({"Side a", std::format("at step {} of watch {}", a.step, format_watch(a))});
    fields.push_back({"Side b", std::format("at step {} of watch {}", b.step, format_watch(b))});
  }
}

void add_continuation_fields(const ProgramComparison& result, std::vector<ReportField>& fields) {
  const char* label = "Differs at";
  for (const auto& [table, column, position] : result.first_differences) {
    const bool is_other_watch = position.watch_number != result.positions[0].watch_number;
    fields.push_back(
        {std::exchange(label, ""),
         std::format("step {}{}: {}.{}", position.step,
                     is_other_watch ? " of watch " + format_watch(position) : "", table, column)});
  }
  const std::string ticks = format_grouped_count(result.tick_count, "tick");
  if (result.interruption) {
    fields.push_back({"Stopped", std::format("after {}: {}", ticks, result.interruption->what())});
  } else if (result.desync && result.ended_first) {
    fields.push_back({"Stopped", std::format("after {}: '{}' ends and the other continues", ticks,
                                             compared_side_names[*result.ended_first])});
  }
}

void add_omitted_column_fields(const ProgramComparison& result, std::vector<ReportField>& fields) {
  if (!result.ignored_columns.empty())
    fields.push_back({"Ignored", format_list(result.ignored_columns, max_listed_ignored_columns)});
  const char* label = "Not shared";
  for (const auto& [reason, table, column] : result.unshared_columns) {
    fields.push_back(
        {std::exchange(label, ""),
         std::format("{}: {}", column.empty() ? "table " + table : table + "." + column,
                     unshared_reason_texts[std::to_underlying(reason)].description)});
  }
}

Json create_side_json(const ComparedSide& side, std::size_t index,
                      const ProgramComparison& result) {
  const auto* const command = std::get_if<std::string>(&side);
  const std::string& build = result.builds[index];
  return Json::make_object(
      {{"command", command != nullptr ? Json(*command) : Json()},
       {"recording", command != nullptr ? Json() : Json(std::get<SourcePtr>(side)->get_name())},
       {"build", build.empty() ? Json() : Json(build)},
       {"ended_first", result.ended_first == index},
       {"started_later", result.started_later == index},
       {"exit_code", result.exit_codes[index]},
       {"watch", result.positions[index].watch_number},
       {"step", result.positions[index].step}});
}

}  // namespace

Report create_comparison_report(const std::array<ComparedSide, 2>& sides,
                                const ProgramComparison& result) {
  Report report{format_comparison_summary(sides, result), result.is_identical()};
  if (result.desync) report.desync = &*result.desync;
  add_position_fields(result, report.context);
  add_continuation_fields(result, report.context);
  add_omitted_column_fields(result, report.context);
  return report;
}

std::vector<std::string> list_comparison_warnings(const CompareOptions& options,
                                                  const ProgramComparison& result) {
  std::vector<std::string> warnings;
  if (!result.is_identical()) return warnings;
  if (const int code = result.exit_codes[0].value_or(0); code != 0 && !options.exit_code)
    warnings.push_back(std::format("both programs ended with exit code {}", code));
  if (!result.unshared_columns.empty())
    warnings.emplace_back("the descriptions differ, so only the shared columns were compared");
  return warnings;
}

void set_comparison_keys(const std::array<ComparedSide, 2>& sides, const CompareOptions& options,
                         const ProgramComparison& result, Json& json) {
  Json unshared = Json::make_array();
  for (const auto& [reason, table, column] : result.unshared_columns) {
    unshared.push(
        Json::make_object({{"table", table},
                           {"column", column.empty() ? Json() : Json(column)},
                           {"reason", unshared_reason_texts[std::to_underlying(reason)].name}}));
  }
  json.set({{"diverged", !result.is_identical()},
            {"steps_checked", result.tick_count},
            {"sides", std::vector{create_side_json(sides[0], 0, result),
                                  create_side_json(sides[1], 1, result)}},
            {"ignored", result.ignored_columns},
            {"unshared", unshared}});
  if (result.desync) {
    // If one side has started its next watch, the difference is in the other's.
    const WatchPosition position =
        std::ranges::min(result.positions, {}, &WatchPosition::watch_number);
    json.set({{"watch", position.watch_number}, {"watch_name", position.watch_name}});
  }
  if (!options.continues) return;
  Json differences = Json::make_array();
  for (const auto& [table, column, position] : result.first_differences) {
    differences.push(Json::make_object({{"table", table},
                                        {"column", column},
                                        {"step", position.step},
                                        {"watch", position.watch_number}}));
  }
  json.set("first_differences", differences);
  if (result.interruption) json.set("interruption", std::string(result.interruption->what()));
}

}  // namespace mka
