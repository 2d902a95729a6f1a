// Matches the call sites of two runs, whose builds may have moved lines. Each pass takes the sites
// that the earlier ones have left:
//
// 1. Within a function: by line if both runs have one build id, and otherwise sites that had equal
//    calls in the earlier steps, which needs no lines.
// 2. By those calls too, for functions that only one run has, as after a rename.
// 3. Within a function, by line, if one shift maps one run's lines onto the other's. A single line
//    can be shifted anywhere, so its shift must be 0 or that of another match.
//
// What remains of a function in both runs is ambiguous, since a new line may have taken the number
// of an old one. It is paired by the likeliest shift, or is one match if there is no such shift.
// If each build has functions of its own without earlier calls, they are ambiguous too, since one
// may have been renamed and moved.

#include "divergence/call_matching.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>

namespace mka::diff {
namespace {

using SiteList = std::vector<const CallProfile::Entry*>;
using SiteListPair = std::array<SiteList, 2>;

/// The search for a shift takes quadratic time.
constexpr std::size_t max_shifted_sites = 64;

std::int64_t get_site_line(const CallProfile::Entry* entry) { return entry->site.line; }

/// Returns the only number that, added to each line of the first run or subtracted from each of the
/// second, puts all lines of the run with fewer sites among those of the other.
std::optional<std::int64_t> find_unique_shift(const SiteListPair& sites) {
  const std::size_t smaller = sites[0].size() <= sites[1].size() ? 0 : 1;
  const SiteList& larger = sites[1 - smaller];
  if (sites[smaller].empty() || larger.size() > max_shifted_sites) return std::nullopt;
  std::vector<std::int64_t> shifts;
  for (const CallProfile::Entry* target : larger) {
    const std::int64_t shift = get_site_line(target) - get_site_line(sites[smaller][0]);
    const auto has_counterpart = [&](const CallProfile::Entry* entry) {
      return std::ranges::binary_search(larger, get_site_line(entry) + shift, {}, get_site_line);
    };
    if (std::ranges::all_of(sites[smaller], has_counterpart))
      shifts.push_back(smaller == 0 ? shift : -shift);
  }
  return shifts.size() == 1 ? std::optional(shifts[0]) : std::nullopt;
}

/// Returns whether both runs have sites, and all are in the same executable or library.
bool have_one_build_id(const SiteListPair& sites) {
  if (sites[0].empty() || sites[1].empty()) return false;
  const auto has_same_id = [id = sites[0][0]->site.build_id](const CallProfile::Entry* entry) {
    return id != 0 && entry->site.build_id == id;
  };
  return std::ranges::all_of(sites[0], has_same_id) && std::ranges::all_of(sites[1], has_same_id);
}

class SiteMatcher {
 public:
  explicit SiteMatcher(const std::array<CallProfile, 2>& profiles) {
    for (const std::size_t run : {0U, 1U}) {
      for (const CallProfile::Entry& entry : profiles[run].entries) {
        if (entry != CallProfile::Entry{entry.site})
          functions_[{entry.site.file, entry.site.function}][run].push_back(&entry);
      }
    }
    SiteListPair orphans;
    for (auto& [name, sites] : functions_) {
      for (const std::size_t run : {0U, 1U}) {
        std::ranges::stable_sort(sites[run], {}, get_site_line);
        if (sites[1 - run].empty()) orphans[run].append_range(sites[run]);
      }
      if (!have_one_build_id(sites)) {
        match_by_history(sites, SIZE_MAX);
        continue;
      }
      match_by_shift(sites, 0);
      add_unmatched_sites(std::exchange(sites, {}));
    }
    match_by_history(orphans, 1);
    match_respelled_functions(orphans);
    add_possibly_renamed_sites(orphans);
    for (auto& [name, sites] : functions_) match_by_unique_shift(sites);
    for (auto& [name, sites] : functions_) match_remaining_sites(name.first, sites);
  }

  std::vector<SiteMatch> matches;

 private:
  /// What the pairs so far show about one file.
  struct FileShifts {
    std::set<std::int64_t> shifts;
    std::int64_t last_line = 0;
  };

  void add_pair(const CallProfile::Entry* first, const CallProfile::Entry* second,
                bool is_guess = false) {
    matches.push_back({{SiteList{first}, SiteList{second}}});
    matched_.insert({first, second});
    if (is_guess) return;
    FileShifts& file = files_[first->site.file];
    file.shifts.insert(get_site_line(second) - get_site_line(first));
    file.last_line = std::max(file.last_line, get_site_line(first));
  }

  void remove_matched_sites(SiteListPair& sites) const {
    for (SiteList& list : sites)
      std::erase_if(list, [&](const auto* entry) { return matched_.contains(entry); });
  }

  /// Sites that share a history are paired in line order, if each run has equally many of them and
  /// at most `max_count`.
  void match_by_history(const SiteListPair& sites, std::size_t max_count) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, SiteListPair> classes;
    for (const std::size_t run : {0U, 1U}) {
      for (const CallProfile::Entry* entry : sites[run]) {
        if (entry->history.count != 0)
          classes[{entry->history.count, entry->history.hash}][run].push_back(entry);
      }
    }
    for (const auto& [history, members] : classes) {
      if (members[0].size() != members[1].size() || members[0].size() > max_count) continue;
      for (std::size_t index = 0; index < members[0].size(); ++index)
        add_pair(members[0][index], members[1][index]);
    }
  }

  /// One line under two function names may be a spelling that the compilers do not share.
  void match_respelled_functions(SiteListPair& orphans) {
    remove_matched_sites(orphans);
    std::map<std::pair<std::string_view, std::uint32_t>, SiteListPair> lines;
    for (const std::size_t run : {0U, 1U}) {
      for (const CallProfile::Entry* entry : orphans[run])
        lines[{entry->site.file, entry->site.line}][run].push_back(entry);
    }
    for (const auto& [line, sites] : lines) {
      if (sites[0].empty() || sites[1].empty()) continue;
      matches.push_back({sites, true});
      for (const SiteList& list : sites) matched_.insert(list.begin(), list.end());
    }
  }

  void add_possibly_renamed_sites(SiteListPair& orphans) {
    remove_matched_sites(orphans);
    std::array<std::set<std::uint64_t>, 2> build_ids;
    for (const std::size_t run : {0U, 1U}) {
      std::erase_if(orphans[run], [](const auto* entry) { return entry->history.count != 0; });
      for (const CallProfile::Entry* entry : orphans[run])
        build_ids[run].insert(entry->site.build_id);
    }
    for (const std::size_t run : {0U, 1U}) {
      for (const CallProfile::Entry* entry : orphans[run]) {
        const std::uint64_t build_id = entry->site.build_id;
        if (orphans[1 - run].empty() || (build_id != 0 && build_ids[1 - run].contains(build_id)))
          continue;
        SiteMatch& match = matches.emplace_back();
        match.sites[run] = {entry};
        match.is_ambiguous = true;
        matched_.insert(entry);
      }
    }
  }

  void match_by_shift(SiteListPair& sites, std::int64_t shift, bool is_guess = false) {
    for (const CallProfile::Entry* entry : sites[0]) {
      const std::int64_t line = get_site_line(entry) + shift;
      const auto other = std::ranges::lower_bound(sites[1], line, {}, get_site_line);
      if (other != sites[1].end() && get_site_line(*other) == line && !matched_.contains(*other))
        add_pair(entry, *other, is_guess);
    }
    remove_matched_sites(sites);
  }

  void match_by_unique_shift(SiteListPair& sites) {
    remove_matched_sites(sites);
    const auto shift = find_unique_shift(sites);
    if (!shift || sites[0].size() != sites[1].size()) return;
    if (sites[0].size() > 1 || *shift == 0) return match_by_shift(sites, *shift);
    ++single_shifts_[{sites[0][0]->site.file, *shift}];
  }

  void match_remaining_sites(std::string_view file_name, SiteListPair& sites) {
    if (sites[0].empty() || sites[1].empty()) return add_unmatched_sites(sites);
    const FileShifts& file = files_[file_name];
    bool is_shift_guessed = false;
    std::int64_t guessed_shift = 0;
    if (const auto shift = find_unique_shift(sites)) {
      is_shift_guessed = sites[0].size() != sites[1].size();
      guessed_shift = *shift;
      if (!is_shift_guessed &&
          (file.shifts.contains(*shift) || single_shifts_[{file_name, *shift}] > 1))
        return match_by_shift(sites, *shift);
    }
    const std::int64_t last_line =
        std::max(get_site_line(sites[0].back()), get_site_line(sites[1].back()));
    const bool is_unmoved = file.last_line > last_line && file.shifts == std::set<std::int64_t>{0};
    if (!is_shift_guessed && !is_unmoved) return matches.push_back({sites, true});
    const std::size_t first_guess = matches.size();
    match_by_shift(sites, is_unmoved ? 0 : guessed_shift, true);
    add_unmatched_sites(sites);
    for (SiteMatch& match : std::span(matches).subspan(first_guess)) match.is_ambiguous = true;
  }

  void add_unmatched_sites(const SiteListPair& sites) {
    for (const std::size_t run : {0U, 1U}) {
      for (const CallProfile::Entry* entry : sites[run])
        matches.emplace_back().sites[run] = {entry};
    }
  }

  std::map<std::pair<std::string_view, std::string_view>, SiteListPair> functions_;
  std::map<std::string_view, FileShifts> files_;
  // By file and shift: the number of functions that have one unmatched site in each run.
  std::map<std::pair<std::string_view, std::int64_t>, std::size_t> single_shifts_;
  std::set<const CallProfile::Entry*> matched_;
};

}  // namespace

std::vector<SiteMatch> match_call_sites(const std::array<CallProfile, 2>& profiles) {
  return SiteMatcher(profiles).matches;
}

}  // namespace mka::diff
