#pragma once

#include <cstdint>
#include <mka/replay/verify.hpp>
#include <span>
#include <vector>

#include "audit/runner.hpp"

namespace mka::diff {

/// Returns a plan for each trial that a worker runs, in trial order. Trials that cost a pass over
/// the state are active at every step of a small world, and at a sample of the steps of a large
/// one. The sample depends only on sizes, never on timing, and prefers `rare_positions`.
std::vector<TrialPlan> plan_trials(StepRange range, std::uint64_t state_bytes,
                                   std::span<const std::uint64_t> rare_positions);
/// Returns the same plans as `plan_trials`, without sampling.
std::vector<TrialPlan> plan_every_step();

/// Distributes `plans` over the fewest runs in which no trial can mask another's failure.
std::vector<AuditRun> combine_trials(const std::vector<TrialPlan>& plans);
inline constexpr std::size_t combined_run_count = 3;

}  // namespace mka::diff
