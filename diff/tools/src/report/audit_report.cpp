#include <algorithm>
#include <array>
#include <format>
#include <mka/internal/report/results.hpp>
#include <mka/internal/text.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_shown_hints = 12;

struct HintKindText {
  std::string_view name;
  std::string_view description;
};
constexpr std::array<HintKindText, 6> hint_kind_texts{
    {{"clock", "reads the clock"},
     {"environment", "reads the environment"},
     {"cores", "counts the cores"},
     {"maths", "calls the maths library"},
     {"generator", "uses the C library's generator"},
     {"variable", "changes static storage"}}};

std::string_view get_coverage_name(Coverage coverage) {
  constexpr std::array<std::string_view, 4> names{"full", "sampled", "partial", "skipped"};
  return names[static_cast<std::size_t>(coverage)];
}

std::string format_hint(const AuditHint& hint) {
  return std::format("{} {}: {}", hint.routine ? label_text(*hint.routine) : "the game",
                     hint_kind_texts[static_cast<std::size_t>(hint.kind)].description, hint.name);
}

Json create_trials_json(const Audit& audit) {
  Json trials = Json::make_array();
  for (const auto& [trial, coverage, steps, note] : audit.passed) {
    trials.push(Json::make_object({{"name", get_trial_info(trial).name},
                                   {"passed", true},
                                   {"coverage", get_coverage_name(coverage)},
                                   {"steps", steps},
                                   {"note", note}}));
  }
  if (audit.finding)
    trials.push(Json::make_object(
        {{"name", get_trial_info(audit.finding->trial).name}, {"passed", false}}));
  return trials;
}

void add_hints(const Audit& result, Report& report, Json& json) {
  std::vector<AuditHint> hints = result.hints;
  if (report.desync != nullptr && report.desync->divergence_source) {
    std::ranges::stable_partition(hints, [&](const AuditHint& hint) {
      return hint.routine == report.desync->divergence_source->routine;
    });
  }
  Json list = Json::make_array();
  std::size_t count = 0;
  for (const AuditHint& hint : hints) {
    list.push(Json::make_object({{"kind", hint_kind_texts[std::to_underlying(hint.kind)].name},
                                 {"name", hint.name},
                                 {"system", hint.routine ? Json(hint.routine->name) : Json()},
                                 {"step", hint.step}}));
    if (++count <= max_shown_hints)
      report.context.push_back({count == 1 ? "Leads" : "", format_hint(hint)});
  }
  if (count > max_shown_hints)
    report.context.push_back({"", format_omitted(count - max_shown_hints)});
  for (const std::string& note : result.notes) report.context.push_back({"Left out", note});
  json.set({{"leads", std::move(list)}, {"left_out", result.notes}});
}

void add_finding(const Finding& finding, const Calendar& calendar, Report& report, Json& json) {
  const TrialInfo& info = get_trial_info(finding.trial);
  std::vector<std::string> others;
  for (const Trial trial : finding.together_with) others.emplace_back(get_trial_info(trial).name);
  json.set({{"diverged", true},
            {"step", finding.step},
            {"date", calendar.format_date(finding.step)},
            {"cause", info.name},
            {"confirmed", finding.confirmed},
            {"together_with", others},
            {"suspects", info.likely_causes}});
  if (finding.desync) report.desync = &*finding.desync;
  if (finding.failure) {
    report.context.push_back({"Failure", finding.failure->cause()});
    json.set("failure", finding.failure->cause());
  }
  report.context.push_back({"Cause", format_cause(finding)});
  if (const auto& trigger = finding.trigger) {
    report.context.push_back(
        {"Trigger", label_text(*trigger) + ": without it, the runs don't diverge"});
    json.set("trigger",
             Json::make_object({{"role", get_role_name(trigger->role)}, {"name", trigger->name}}));
  }
  report.context.push_back({"Suspects", std::string(info.likely_causes)});
}

}  // namespace

std::string format_audit_summary(const Audit& audit, const Calendar& calendar) {
  if (audit.finding && audit.finding->desync) return headline(*audit.finding->desync);
  if (audit.finding)
    return "The trial failed at " + calendar.format_step(audit.finding->step) + ".";
  const auto count = [&](Coverage coverage) {
    return static_cast<std::size_t>(
        std::ranges::count(audit.passed, coverage, &PassedTrial::coverage));
  };
  std::string text =
      std::format("No nondeterminism in {}: {} in full", format_quantity(audit.step_count, "step"),
                  format_quantity(count(Coverage::full), "trial"));
  for (const Coverage coverage : {Coverage::sampled, Coverage::partial, Coverage::skipped}) {
    if (count(coverage) > 0)
      text += std::format(", {} {}", count(coverage), get_coverage_name(coverage));
  }
  return text + ".";
}

std::string format_cause(const Finding& finding) {
  const TrialInfo& info = get_trial_info(finding.trial);
  std::string others;
  for (const Trial trial : finding.together_with)
    others += std::format(", {}", get_trial_info(trial).name);
  if (!finding.confirmed) {
    return std::format("not proven: it differed with {}{}, but not when that was tried again",
                       info.name, others);
  }
  return std::format("playing {} (trial {}{})", info.method, info.name,
                     others.empty() ? "" : ", but only together with" + others.substr(1));
}

Report create_audit_report(const Audit& audit, const Calendar& calendar, Json& json) {
  json.set(
      {{"diverged", false}, {"steps", audit.step_count}, {"trials", create_trials_json(audit)}});
  Report report{format_audit_summary(audit, calendar), !audit.finding};
  if (audit.finding) add_finding(*audit.finding, calendar, report, json);
  add_hints(audit, report, json);
  return report;
}

}  // namespace mka
