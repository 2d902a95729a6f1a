#include <algorithm>
#include <array>
#include <format>
#include <mka/diff/audit.hpp>
#include <ranges>
#include <utility>

#include "audit/plan.hpp"

namespace mka {
namespace {

using namespace diff;

// How many steps before the divergence a player may have loaded, joined or rolled back.
constexpr std::uint64_t max_steps_back = 8;
constexpr std::uint64_t schedule_count = 8;

constexpr auto speculation_names = std::to_array<std::pair<Speculation, std::string_view>>(
    {{Speculation::no_commands, "no"},
     {Speculation::real_commands, "the real"},
     {Speculation::repeated_commands, "repeated"}});

bool loads_state(Trial trial) {
  return trial == Trial::reload || trial == Trial::late_join || trial == Trial::rollback;
}

struct Hypothesis {
  AuditRun run;
  std::string detail;
};

/// Returns the variants of `plan` that the recorded game may have experienced, the likeliest first.
std::vector<Hypothesis> list_hypotheses(const TrialPlan& plan, std::uint64_t step,
                                        std::uint64_t seed) {
  const auto make_single_position_hypothesis = [&](std::uint64_t position) {
    return Hypothesis{{{{plan.trial, std::vector{position}}}},
                      std::format("after step {}", position)};
  };
  std::vector<Hypothesis> hypotheses;
  if (plan.trial == Trial::rollback) {
    for (const std::uint64_t position : std::views::reverse(*plan.positions)) {
      for (const auto& [speculation, commands] : speculation_names) {
        hypotheses.push_back({{{{plan.trial, std::vector{position}, speculation}}},
                              std::format("after step {}, with {} commands", position, commands)});
      }
    }
  } else if (loads_state(plan.trial)) {
    std::transform(plan.positions->rbegin(), plan.positions->rend(), std::back_inserter(hypotheses),
                   make_single_position_hypothesis);
  } else if (plan.trial == Trial::schedule) {
    for (std::uint64_t seed_offset = 0; seed_offset < schedule_count; ++seed_offset) {
      hypotheses.push_back(
          {{{plan}, {}, seed + seed_offset}, std::format("with seed {}", seed + seed_offset)});
    }
  } else {
    hypotheses.push_back({{{plan}}, {}});
    const bool runs_between_steps = plan.trial == Trial::queries || plan.trial == Trial::bots ||
                                    plan.trial == Trial::invariants;
    if (runs_between_steps && step > 0)
      hypotheses.push_back(make_single_position_hypothesis(step - 1));
  }
  return hypotheses;
}

}  // namespace

std::optional<Cause> find_cause(const SourcePtr& recording, std::uint64_t step,
                                const Launcher& launcher, const AuditOptions& options) {
  const SharedRecording file(recording);
  const std::uint64_t first = file.recording.get_first_step();
  require_step_range(file.recording, {first, step});
  const StepResult recorded = list_recorded_steps(file.recording, step).back();
  AuditOptions quick_options = options;
  quick_options.locates_source = false;
  AuditRunner runner(file, launcher, quick_options, step);
  runner.expect_runs(1 + combined_run_count, step);
  runner.run_baseline(false);
  if (runner.get_baseline().back() == recorded) return std::nullopt;

  std::vector<std::uint64_t> recent;
  const std::uint64_t back =
      runner.get_start_info().state_bytes > (std::uint64_t{16} << 20) ? 1 : max_steps_back;
  for (std::uint64_t position = step - std::min(step - first, back); position < step; ++position)
    recent.push_back(position);
  std::vector<TrialPlan> plans = plan_every_step();
  for (TrialPlan& plan : plans) {
    if (loads_state(plan.trial) || plan.trial == Trial::threads || plan.trial == Trial::rehash)
      plan.positions = recent;
  }
  std::vector<AuditRun> runs = combine_trials(plans);
  runner.execute_runs(runs, step, step, false);

  std::vector<Hypothesis> hypotheses;
  for (const TrialPlan& plan : plans) {
    const AuditRun& combined =
        *std::ranges::find_if(runs, [&](const AuditRun& run) { return run.has_trial(plan.trial); });
    // `rehash` cannot have occurred in the recorded game.
    if (combined.divergent_step && !combined.is_skipped(plan.trial) && plan.trial != Trial::rehash)
      hypotheses.append_range(list_hypotheses(plan, step, options.schedule));
    // The file's rewinds are known to have occurred, so only the control precedes them.
    if (plan.trial == Trial::new_process && file.recording.get_rewind_stats().rewind_count > 0) {
      hypotheses.push_back({{{{Trial::rollback, std::nullopt, Speculation::recorded}}},
                            "with the recording's own rewinds"});
    }
  }
  for (auto& [run, detail] : hypotheses) {
    const Trial trial = run.trials[0].trial;
    runner.expect_runs(1, step);
    runner.execute_run(run, [&] { return step; }, AuditRunner::OnDifference::proceed);
    if (!run.failure && run.last_result == recorded) return Cause{trial, detail};
    // A game that differs from process to process could match any later trial by chance.
    if (trial == Trial::new_process &&
        (run.failure || run.last_result != runner.get_baseline().back()))
      return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace mka
