#include <algorithm>
#include <format>
#include <mka/detail/diff/summary.hpp>
#include <mka/internal/text.hpp>
#include <ranges>
#include <span>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_listed_call_sites = 6;
constexpr std::size_t max_listed_call_lines = 6;

std::string format_call_lines(const std::vector<std::uint32_t>& lines) {
  const auto format_line = [](std::uint32_t line) { return std::to_string(line); };
  return format_list(std::views::transform(lines, format_line), max_listed_call_lines);
}

/// Returns, for example, "combat.cpp:88 (line 91 in replayed) in play_sound".
std::string format_call_site(const Desync& desync, const DifferingCalls& calls) {
  if (calls.file.empty()) return "a site whose name is not in the file";
  const auto& [first, second] = calls.lines;
  std::string text = calls.file + ":" + format_call_lines(first.empty() ? second : first);
  if (!first.empty() && !second.empty() && first != second) {
    text += std::format(" (line{} {} in {})", second.size() == 1 ? "" : "s",
                        format_call_lines(second), desync.runs[1]);
  }
  return calls.function.empty() ? text : text + " in " + calls.function;
}

std::string format_differing_calls(const Desync& desync, const DifferingCalls& calls) {
  std::string text =
      format_call_site(desync, calls) + " made " + format_quantity(calls.counts[0], "call");
  text += calls.counts[0] == calls.counts[1]
              ? " in each run, with different values"
              : std::format(" in {} and {} in {}", desync.runs[0], calls.counts[1], desync.runs[1]);
  if (calls.is_before_step) text += ", before the step";
  return text;
}

/// `certainty` must not be `proven`.
std::string format_uncertainty_reason(CallCertainty certainty) {
  return certainty == CallCertainty::ambiguous_lines ? "as the lines may have moved"
                                                     : "as a run may not have counted all calls";
}

}  // namespace

void add_call_facts(const Desync& desync, std::vector<Fact>& fields) {
  const std::size_t shown = std::min(desync.calls.size(), max_listed_call_sites);
  const auto has_first_certainty = [&](const DifferingCalls& calls) {
    return calls.certainty == desync.calls[0].certainty;
  };
  const bool has_common_caveat =
      shown > 1 && desync.calls[0].certainty != CallCertainty::proven &&
      std::ranges::all_of(std::span(desync.calls).first(shown), has_first_certainty);
  for (std::size_t index = 0; index < shown; ++index) {
    const DifferingCalls& calls = desync.calls[index];
    std::string text = format_differing_calls(desync, calls);
    if (calls.certainty != CallCertainty::proven && !has_common_caveat)
      text += "; not proven, " + format_uncertainty_reason(calls.certainty);
    fields.push_back({index == 0 ? "Calls" : "", std::move(text)});
  }
  if (has_common_caveat) {
    fields.push_back(
        {"", "these are not proven, " + format_uncertainty_reason(desync.calls[0].certainty)});
  }
  if (shown < desync.calls.size())
    fields.push_back({"", format_omitted(desync.calls.size() - shown)});
}

}  // namespace mka
