#include "audit/plan.hpp"

#include <algorithm>
#include <set>

namespace mka::diff {
namespace {

// Within these limits on total bytes and on their number, passes over the state are too cheap to
// sample.
constexpr std::uint64_t unsampled_byte_budget = std::uint64_t{128} << 20;
constexpr std::uint64_t max_unsampled_passes = 1'024;

using Positions = std::optional<std::vector<std::uint64_t>>;

/// Returns `always` and `count` further positions in `range`: up to two thirds from `rare`, and the
/// rest evenly distributed. Returns std::nullopt, which means every step, if `count` covers
/// `range`.
Positions sample_positions(StepRange range, std::uint64_t count,
                           std::span<const std::uint64_t> rare,
                           const std::vector<std::uint64_t>& always = {}) {
  if (count >= range.get_step_count()) return std::nullopt;
  std::set<std::uint64_t> chosen;
  for (const std::uint64_t position : rare) {
    if (chosen.size() < count * 2 / 3 && position > range.from && position < range.to)
      chosen.insert(position);
  }
  const std::uint64_t uniform_count = count - chosen.size();
  const std::uint64_t gap = (range.get_step_count() - 1) / uniform_count;
  for (std::uint64_t index = 0; index < uniform_count; ++index) {
    // Jitter the positions, since a fixed stride could alias with a week or a month.
    chosen.insert(range.from + 1 + index * (range.get_step_count() - 1) / uniform_count +
                  (gap / 2 + index * index) % gap);
  }
  chosen.insert(always.begin(), always.end());
  return std::vector(chosen.begin(), chosen.end());
}

/// Returns the combined run that `trial` belongs to. Loading clears the caches that other trials
/// fill, and redefining the game clears those of a rollback. Forced overlaps count instructions,
/// which filling the stack would use up.
std::size_t get_combined_run_index(Trial trial) {
  if (trial == Trial::reload || trial == Trial::late_join) return 2;
  return trial == Trial::second_game || trial == Trial::rollback || trial == Trial::threads ? 1 : 0;
}

}  // namespace

std::vector<TrialPlan> plan_every_step() {
  std::vector<TrialPlan> plans;
  for (const TrialInfo& trial : list_trials()) {
    if (trial.value != Trial::recording) plans.push_back({trial.value});
  }
  return plans;
}

std::vector<TrialPlan> plan_trials(StepRange range, std::uint64_t state_bytes,
                                   std::span<const std::uint64_t> rare_positions) {
  std::vector<TrialPlan> plans = plan_every_step();
  const auto get_positions = [&](Trial trial) -> Positions& {
    return std::ranges::find(plans, trial, &TrialPlan::trial)->positions;
  };
  const std::uint64_t steps = range.get_step_count();
  const std::uint64_t affordable_passes = std::min(
      unsampled_byte_budget / std::max<std::uint64_t>(state_bytes, 1), max_unsampled_passes);

  const std::uint64_t joins = std::clamp<std::uint64_t>(affordable_passes, 6, 15) + steps / 128;
  get_positions(Trial::late_join) = sample_positions(range, joins, rare_positions);
  if (const Positions& joined = get_positions(Trial::late_join)) {
    get_positions(Trial::reload) =
        affordable_passes > joins
            ? sample_positions(range, affordable_passes, rare_positions, *joined)
            : joined;
  }
  get_positions(Trial::rollback) =
      sample_positions(range, std::max(affordable_passes / 2, 3 + steps / 256), rare_positions);
  get_positions(Trial::threads) = sample_positions(
      range, std::clamp<std::uint64_t>(affordable_passes, 12, 64) + steps / 256, rare_positions);
  // An untracked write is detectable until its leaf is written again, so the last step is always
  // checked.
  get_positions(Trial::rehash) = sample_positions(
      range, std::max(2 * affordable_passes, 8 + steps / 32), rare_positions, {range.to - 1});
  return plans;
}

std::vector<AuditRun> combine_trials(const std::vector<TrialPlan>& plans) {
  std::vector<AuditRun> runs(combined_run_count);
  for (const TrialPlan& plan : plans)
    runs[get_combined_run_index(plan.trial)].trials.push_back(plan);
  return runs;
}

}  // namespace mka::diff
