#include <algorithm>
#include <mka/internal/divergence/call_sites.hpp>
#include <set>
#include <tuple>

#include "divergence/call_matching.hpp"

namespace mka::diff {
namespace {

bool has_current_calls(const CallProfile::Entry& entry) {
  return entry.in_step.count != 0 || entry.before_step.count != 0;
}

bool has_earlier_calls(const CallProfile::Entry& entry) { return entry.history.count != 0; }

bool has_any_calls(const CallProfile& profile) {
  return std::ranges::any_of(profile.entries, has_current_calls) ||
         std::ranges::any_of(profile.entries, has_earlier_calls);
}

/// Returns whether a count of 0 in `profile` may be wrong.
bool may_omit_calls(const CallProfile& profile) {
  const auto is_unnamed = [](const CallProfile::Entry& entry) {
    return entry.site.file.empty() && has_current_calls(entry);
  };
  return profile.is_partial || !has_any_calls(profile) ||
         std::ranges::any_of(profile.entries, is_unnamed);
}

/// Bots and queries run between steps in one run and not in another, which is harmless unless they
/// write to the state.
bool may_differ_before_step(const Desync& desync) {
  return desync.external_write || desync.may_be_external_write ||
         desync.has_note(NoteKind::generator_differed_before_step) ||
         (!desync.divergence_source && desync.candidates.empty());
}

/// Returns whether a run that lacks the site of `match` may run its code without counting it. That
/// is likely if the other run called it while their states were equal, unless they share its build.
bool may_be_uncounted(const SiteMatch& match,
                      const std::array<std::set<std::uint64_t>, 2>& build_ids) {
  if (!match.sites[0].empty() && !match.sites[1].empty()) return false;
  const std::size_t run = match.sites[0].empty() ? 1 : 0;
  const CallProfile::Entry& entry = *match.sites[run][0];
  return has_earlier_calls(entry) && !build_ids[1 - run].contains(entry.site.build_id);
}

void add_call_difference(const SiteMatch& match, bool is_before_step, bool are_counts_complete,
                         std::vector<DifferingCalls>& differences) {
  const CallProfile::Entry& first = *match.sites[match.sites[0].empty() ? 1 : 0][0];
  DifferingCalls calls{
      .file = first.site.file, .function = first.site.function, .is_before_step = is_before_step};
  std::array<CallTally, 2> totals = {};
  for (const std::size_t run : {0U, 1U}) {
    for (const CallProfile::Entry* entry : match.sites[run]) {
      totals[run].add(is_before_step ? entry->before_step : entry->in_step);
      calls.lines[run].push_back(entry->site.line);
    }
    calls.counts[run] = totals[run].count;
  }
  if (totals[0] == totals[1]) return;

  if (match.is_ambiguous) calls.certainty = CallCertainty::ambiguous_lines;
  if (!are_counts_complete) calls.certainty = CallCertainty::uncertain_counts;
  differences.push_back(std::move(calls));
}

}  // namespace

void compare_call_profiles(const std::array<CallProfile, 2>& profiles, Desync& desync) {
  for (const std::size_t run : {0U, 1U}) {
    if (profiles[run].is_partial)
      desync.notes.push_back({NoteKind::partial_calls, {desync.runs[run]}});
    if (has_any_calls(profiles[run]) ||
        std::ranges::none_of(profiles[1 - run].entries, has_earlier_calls))
      continue;
    desync.notes.push_back({NoteKind::no_counted_calls, {desync.runs[run]}});
    return;
  }
  std::array<std::set<std::uint64_t>, 2> build_ids;
  for (const std::size_t run : {0U, 1U}) {
    for (const CallProfile::Entry& entry : profiles[run].entries)
      build_ids[run].insert(entry.site.build_id);
    build_ids[run].erase(0);
  }
  const bool has_omissions = std::ranges::any_of(profiles, may_omit_calls);
  const bool includes_calls_before_step = may_differ_before_step(desync);
  for (const SiteMatch& match : match_call_sites(profiles)) {
    const bool are_counts_complete = !has_omissions && !may_be_uncounted(match, build_ids);
    if (includes_calls_before_step)
      add_call_difference(match, true, are_counts_complete, desync.calls);
    add_call_difference(match, false, are_counts_complete, desync.calls);
  }
  // An extra draw changes the values of all later ones, so different counts come first.
  const auto get_rank = [](const DifferingCalls& calls) {
    return std::tuple(calls.counts[0] == calls.counts[1], calls.certainty, !calls.is_before_step,
                      std::string_view(calls.file), calls.get_first_line());
  };
  std::ranges::stable_sort(desync.calls, {}, get_rank);
}

}  // namespace mka::diff
