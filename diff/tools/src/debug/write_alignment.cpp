// Walks two runs' writes while the cell's values are equal. Compilers merge and drop neighbouring
// stores, so between two builds a mismatch is skipped if a neighbouring write repairs it. At any
// other mismatch, the longest common subsequence of the remaining sites decides which run has the
// extra write.
//
// A generator's values are the same whoever draws them, so only its sites show the difference.

#include <algorithm>
#include <mka/internal/diff/debug.hpp>
#include <span>

#include "debug/write_sites.hpp"

namespace mka {
namespace {

using WriteIndices = std::array<std::size_t, 2>;
using WriteSites = std::span<const std::size_t>;

/// Limits the time that one mismatch takes.
constexpr std::size_t max_lookahead_writes = 2'048;

std::size_t measure_common_subsequence(WriteSites a, WriteSites b) {
  std::vector<std::size_t> lengths(b.size() + 1);
  for (const std::size_t site : a) {
    std::size_t diagonal = 0;
    for (std::size_t index = 0; index < b.size(); ++index) {
      const std::size_t above = lengths[index + 1];
      lengths[index + 1] = site == b[index] ? diagonal + 1 : std::max(above, lengths[index]);
      diagonal = above;
    }
  }
  return lengths.back();
}

/// Returns whether one call of a function makes both writes, directly or through one callee.
bool are_neighbouring_writes(const CellWrite& a, const CellWrite& b) {
  const auto [a_frame, b_frame] =
      std::mismatch(a.stack.rbegin(), a.stack.rend(), b.stack.rbegin(), b.stack.rend());
  return a.stack.rend() - a_frame <= 2 && b.stack.rend() - b_frame <= 2;
}

class WriteAligner {
 public:
  WriteAligner(const CellHistory& a, const CellHistory& b)
      : runs_{&a, &b},
        sites_(diff::number_write_sites(a, b)),
        may_merge_stores_(!a.build.is_same_build(b.build)) {
    const auto get_raw = [](const CellWrite& write) { return write.value.raw; };
    const auto [a_end, b_end] = std::ranges::mismatch(a.writes, b.writes, {}, get_raw, get_raw);
    has_one_value_sequence_ = a_end == a.writes.end() || b_end == b.writes.end();
    if (a.has_uncertain_start && b.has_uncertain_start) skip_to_last_shared_write();
  }

  /// Whether the values of one run are a prefix of the other's, as those of a generator are.
  bool has_one_value_sequence() const { return has_one_value_sequence_; }

  WriteDifference find_difference() {
    while (skip_equal_writes() || skip_repaired_writes(0) || skip_repaired_writes(1)) {
    }
    const WriteVerdict verdict = classify_mismatch();
    const auto has_gap = [&](std::size_t run) {
      return runs_[run]->gap_index && *runs_[run]->gap_index <= indices_[run];
    };
    return {has_gap(0) || has_gap(1) ? WriteVerdict::incomplete : verdict, indices_};
  }

 private:
  WriteSites get_remaining_sites(std::size_t run) const {
    const WriteSites sites = WriteSites(sites_[run]).subspan(indices_[run]);
    return sites.first(std::min(sites.size(), max_lookahead_writes));
  }

  bool is_at_end(std::size_t run) const { return indices_[run] == sites_[run].size(); }

  /// Whether the cell is equal after `counts` further writes of each run.
  bool is_equal_after(const WriteIndices& counts) const {
    return runs_[0]->get_value_before(indices_[0] + counts[0]).raw ==
           runs_[1]->get_value_before(indices_[1] + counts[1]).raw;
  }

  bool skip_if_equal(const WriteIndices& counts) {
    if (!is_equal_after(counts)) return false;
    indices_ = {indices_[0] + counts[0], indices_[1] + counts[1]};
    return true;
  }

  void skip_to_last_shared_write() {
    WriteIndices ends{sites_[0].size(), sites_[1].size()};
    while (ends[0] > 0 && ends[1] > 0 && sites_[0][ends[0] - 1] == sites_[1][ends[1] - 1] &&
           !skip_if_equal(ends)) {
      ends = {ends[0] - 1, ends[1] - 1};
    }
  }

  bool skip_equal_writes() {
    if (is_at_end(0) || is_at_end(1)) return false;
    const std::array sites{get_remaining_sites(0), get_remaining_sites(1)};
    if (sites[0][0] != sites[1][0]) {
      // A function was renamed, or lost its frame to a tail call.
      return !has_one_value_sequence_ && is_equal_after({1, 1}) &&
             !std::ranges::contains(sites_[1], sites[0][0]) &&
             !std::ranges::contains(sites_[0], sites[1][0]) && skip_if_equal({1, 1});
    }
    // One build may store in each iteration of a loop, and the other once.
    const auto count_repeats = [](WriteSites list) {
      const auto differs = [&](std::size_t site) { return site != list[0]; };
      return static_cast<std::size_t>(std::ranges::find_if(list, differs) - list.begin());
    };
    if (skip_if_equal({1, 1})) return true;
    const WriteIndices counts{count_repeats(sites[0]), count_repeats(sites[1])};
    return may_merge_stores_ && counts[0] != counts[1] && skip_if_equal(counts);
  }

  /// Skips writes that only `run` makes, if they leave the value unchanged, or if the other run's
  /// next write overwrites it in both.
  bool skip_repaired_writes(std::size_t run) {
    if (is_at_end(run)) return false;
    const WriteSites sites = get_remaining_sites(run);
    const WriteSites other_sites = get_remaining_sites(1 - run);
    if (!other_sites.empty() && sites[0] == other_sites[0]) return false;
    WriteIndices counts{};
    counts[run] = 1;
    if (skip_if_equal(counts)) return true;
    if (other_sites.empty() || !may_merge_stores_) return false;
    const auto match = std::ranges::find(sites, other_sites[0]);
    counts[run] = static_cast<std::size_t>(match - sites.begin()) + 1;
    counts[1 - run] = 1;
    if (match == sites.end()) return false;
    const auto writes = std::span(runs_[run]->writes).subspan(indices_[run], counts[run]);
    const auto is_neighbour = [&](const CellWrite& write) {
      return are_neighbouring_writes(write, writes.back());
    };
    return std::ranges::all_of(writes, is_neighbour) && skip_if_equal(counts);
  }

  /// Returns whether an earlier write of `run`, from another line, could be the extra one instead.
  bool has_indistinct_predecessor(std::size_t run) const {
    const std::vector<CellWrite>& writes = runs_[run]->writes;
    const std::size_t extra = indices_[run];
    for (std::size_t index = extra; index > 0 && sites_[run][index - 1] == sites_[run][extra];) {
      if (writes[--index].stack != writes[extra].stack) return true;
    }
    return false;
  }

  WriteVerdict classify_extra_write(std::size_t run) const {
    if (has_indistinct_predecessor(run)) return WriteVerdict::ambiguous;
    return run == 1 ? WriteVerdict::extra : WriteVerdict::missing;
  }

  WriteVerdict classify_mismatch() const {
    if (is_at_end(0) && is_at_end(1)) return WriteVerdict::not_reproduced;
    if (is_at_end(0) || is_at_end(1)) return classify_extra_write(is_at_end(0) ? 1 : 0);
    const WriteSites a = get_remaining_sites(0);
    const WriteSites b = get_remaining_sites(1);
    // The first write to a new row's address may belong to an earlier object.
    const bool is_uncertain = indices_ == WriteIndices{} && !runs_[0]->initial_value.raw;
    for (const std::size_t run : {0U, 1U}) {
      if (!is_uncertain || sites_[run].size() > 1) continue;
      const CellWrite& write = runs_[run]->writes[0];
      const bool is_uninitialized = !write.hit && write.stack.empty();
      if (is_uninitialized) return classify_extra_write(1 - run);
    }
    if (is_uncertain && (a[0] != b[0] || (runs_[0]->has_uncertain_start && sites_[0] != sites_[1])))
      return WriteVerdict::ambiguous;
    if (a[0] == b[0]) return WriteVerdict::different;
    const std::size_t without_a = measure_common_subsequence(a.subspan(1), b);
    const std::size_t without_b = measure_common_subsequence(a, b.subspan(1));
    if (without_a != without_b) return classify_extra_write(without_b > without_a ? 1 : 0);
    return is_equal_after({1, 1}) ? WriteVerdict::ambiguous : WriteVerdict::other_site;
  }

  std::array<const CellHistory*, 2> runs_;
  std::array<std::vector<std::size_t>, 2> sites_;
  bool may_merge_stores_;
  WriteIndices indices_ = {};
  bool has_one_value_sequence_ = false;
};

/// Returns how many inner frames of `write` every write of `run` has, if some have other callers.
std::size_t count_shared_frames(const CellHistory& run, const CellWrite& write) {
  std::size_t count = write.stack.size();
  for (const CellWrite& other : run.writes) {
    const auto end = std::ranges::mismatch(write.stack, other.stack).in1;
    count = std::min(count, static_cast<std::size_t>(end - write.stack.begin()));
  }
  return count == write.stack.size() ? 0 : count;
}

}  // namespace

WriteDifference align_writes(const CellHistory& a, const CellHistory& b, bool is_generator) {
  if (a.initial_value.raw != b.initial_value.raw) return {WriteVerdict::not_reproduced};
  if (a.initial_value.raw && (!a.get_final_value().raw || !b.get_final_value().raw))
    return {WriteVerdict::removed};
  WriteAligner aligner(a, b);
  WriteDifference difference = aligner.find_difference();
  if (difference.verdict != WriteVerdict::extra && difference.verdict != WriteVerdict::missing)
    return difference;
  const CellHistory& run = difference.get_run() == 0 ? a : b;
  const CellWrite& write = run.writes[difference.indices[difference.get_run()]];
  if (is_generator || aligner.has_one_value_sequence())
    difference.generator_frame_count = count_shared_frames(run, write);
  if (is_generator && write.stack.size() > 1 && write.innermost_frame == write.stack[0])
    difference.generator_frame_count = std::max<std::size_t>(difference.generator_frame_count, 1);
  return difference;
}

}  // namespace mka
