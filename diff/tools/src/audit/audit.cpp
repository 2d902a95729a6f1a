// An audit combines its trials into a few runs. Only if one of those diverges from the baseline are
// its trials run separately. The divergence is attributed to the first trial that diverges, once it
// has been reproduced with that trial and not without it.

#include <algorithm>
#include <format>
#include <mka/diff/audit.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/internal/report/results.hpp>
#include <numeric>
#include <utility>

#include <mka/internal/divergence/loading.hpp>
#include "audit/plan.hpp"

namespace mka {
namespace {

using namespace diff;

// A timing-dependent bug appears at a different step in each run.
constexpr std::uint64_t divergence_margin_steps = 64;

bool is_different(const AuditRun& run) { return run.divergent_step.has_value(); }

class Auditor {
 public:
  Auditor(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
          const AuditOptions& options)
      : file_(recording),
        catalog_(catalog),
        options_(options),
        range_{file_.recording.get_first_step(),
               options.to.value_or(file_.recording.get_last_step())},
        runner_(file_, launcher, options, range_.to) {
    require_step_range(file_.recording, range_);
  }

  Audit run() {
    const bool is_combined = !options_.thorough && !options_.only;
    runner_.expect_runs(1 + (is_combined     ? combined_run_count
                             : options_.only ? 2
                                             : list_trials().size() - 1),
                        range_.to);
    runner_.run_baseline(true);
    Audit audit{.step_count = range_.get_step_count(),
                .hints = runner_.get_profile().hints,
                .notes = runner_.get_profile().notes};
    if ((audit.finding = find_start_change())) return audit;

    create_plans();
    runs_ = is_combined ? combine_trials(plans_) : make_single_trial_runs(plans_);
    runner_.execute_runs(runs_, range_.to, divergence_margin_steps, !is_combined);
    if (const auto differing = std::ranges::find_if(runs_, is_different);
        differing != runs_.end()) {
      audit.finding =
          create_finding(is_combined ? minimize_trials(AuditRun(*differing)) : *differing);
    }
    for (const TrialPlan& plan : plans_) {
      if (audit.finding && plan.trial == audit.finding->trial) break;
      if (const auto passed = find_passed_trial(plan.trial)) audit.passed.push_back(*passed);
    }
    if (!audit.finding && is_selected(Trial::recording)) check_recording(audit);
    return audit;
  }

 private:
  bool is_selected(Trial trial) const {
    return trial == Trial::new_process || options_.only.value_or(trial) == trial;
  }
  std::uint64_t get_rerun_end_step(const AuditRun& run) const {
    return std::min(range_.to, *run.divergent_step + divergence_margin_steps);
  }

  std::optional<Finding> find_start_change() const {
    if (runner_.get_baseline()[0].fingerprint == file_.recording.get_start_state().fingerprint())
      return std::nullopt;
    auto desync = find_change_by_loading(file_.recording, catalog_);
    if (!desync) return std::nullopt;
    const auto hook = find_first_changing_hook(runner_.get_start_info().setup_steps,
                                               file_.recording.get_start_state().fingerprint());
    if (hook) desync->divergence_source = DivergenceSource{OuterPhase::loading, hook};
    return Finding{Trial::reload, desync->step, std::move(desync)};
  }

  void create_plans() {
    plans_ = options_.thorough ? plan_every_step()
                               : plan_trials(range_, runner_.get_start_info().state_bytes,
                                             runner_.get_profile().rare_positions);
    std::erase_if(plans_, [&](const TrialPlan& plan) { return !is_selected(plan.trial); });
  }

  std::vector<AuditRun> make_single_trial_runs(const std::vector<TrialPlan>& plans) const {
    std::vector<AuditRun> runs;
    for (const TrialPlan& plan : plans) runs.push_back({{plan}});
    return runs;
  }

  /// Returns the run with the fewest trials that still diverges.
  AuditRun minimize_trials(AuditRun combined) {
    std::vector<TrialPlan> candidates;
    std::uint64_t until = range_.from;
    for (const TrialPlan& plan : plans_) {
      const AuditRun& run = *std::ranges::find_if(
          runs_, [&](const AuditRun& other_run) { return other_run.has_trial(plan.trial); });
      if (run.divergent_step) until = std::max(until, get_rerun_end_step(run));
      if (plan.trial == Trial::new_process || (run.divergent_step && !run.is_skipped(plan.trial)))
        candidates.push_back(plan);
    }
    std::vector<AuditRun> single_runs = make_single_trial_runs(candidates);
    runner_.expect_runs(single_runs.size(), until);
    runner_.execute_runs(single_runs, until, divergence_margin_steps, true);
    runs_.append_range(single_runs);
    if (const auto first = std::ranges::find_if(single_runs, is_different);
        first != single_runs.end())
      return *first;

    std::erase_if(combined.trials,
                  [&](const TrialPlan& plan) { return combined.is_skipped(plan.trial); });
    for (std::size_t index = combined.trials.size(); index-- > 0 && combined.trials.size() > 2;) {
      AuditRun reduced = combined;
      reduced.trials.erase(reduced.trials.begin() + static_cast<std::ptrdiff_t>(index));
      if (runner_.reproduces_difference(reduced, until)) combined = std::move(reduced);
    }
    return combined;
  }

  Finding create_finding(AuditRun run) {
    bool confirmed = true;
    if (options_.locates_source && !run.has_trial(Trial::new_process)) {
      // If the control diverges too, the trial that first showed the divergence is not its cause.
      std::array checks{AuditRun{{{Trial::new_process}}}, run.copy_configuration()};
      runner_.expect_runs(checks.size(), get_rerun_end_step(run));
      runner_.execute_runs(checks, get_rerun_end_step(run), divergence_margin_steps, true);
      if (checks[0].divergent_step) run = checks[0];
      confirmed = std::ranges::any_of(checks, is_different);
    } else if (options_.locates_source && run.trials.size() > 1) {
      confirmed = runner_.reproduces_difference(run, get_rerun_end_step(run));
    }
    if (options_.locates_source && run.trials.size() == 1) narrow_to_first_step(run);

    Finding finding{.trial = run.trials.back().trial,
                    .step = *run.divergent_step,
                    .failure = run.failure,
                    .confirmed = confirmed};
    for (const TrialPlan& plan : run.trials) {
      if (plan.trial != finding.trial) finding.together_with.push_back(plan.trial);
    }
    if (!options_.locates_source) return finding;
    if (!run.failure)
      run_search(finding, [&] {
        return locate_divergence(runner_.make_comparison(run), finding.step, false);
      });
    if (confirmed) finding.trigger = find_trigger(run, finding);
    return finding;
  }

  /// Repeats a sampled `rehash` run at every step, since sampling detects a write only some steps
  /// later.
  void narrow_to_first_step(AuditRun& run) {
    if (!run.has_trial(Trial::rehash) || !run.trials[0].positions) return;
    AuditRun every_step_run{{{Trial::rehash}}};
    runner_.expect_runs(1, *run.divergent_step);
    runner_.execute_run(every_step_run, [&] { return *run.divergent_step; });
    if (every_step_run.divergent_step) run = std::move(every_step_run);
  }

  template <class Search>
  static void run_search(Finding& finding, const Search& search) {
    try {
      finding.desync = search();
    } catch (const Error& error) {
      finding.failure = error;
    }
    if (finding.desync) finding.step = finding.desync->step;
  }

  /// Returns the routine that triggers `finding`, found by excluding the routines that its trial
  /// runs between steps.
  std::optional<RoutineLabel> find_trigger(const AuditRun& run, const Finding& finding) {
    const bool is_loading_trial =
        finding.trial == Trial::reload || finding.trial == Trial::rollback;
    const auto& routines = runner_.get_start_info().routines;
    std::vector<std::uint32_t> candidates;
    for (std::uint32_t routine = 0; routine < routines.size(); ++routine) {
      if (routines[routine].run_by == (is_loading_trial ? Trial::reload : finding.trial))
        candidates.push_back(routine);
    }
    const auto differs_without = [&](std::span<const std::uint32_t> excluded_routines) {
      AuditRun reduced = run.copy_configuration();
      reduced.excluded_routines.assign(excluded_routines.begin(), excluded_routines.end());
      return runner_.reproduces_difference(reduced, *run.divergent_step);
    };
    if (is_loading_trial) {
      // The game may require its other load hooks, so they are excluded one at a time.
      const auto hook = std::ranges::find_if(candidates, [&](const std::uint32_t& routine) {
        return !differs_without({&routine, 1});
      });
      return hook == candidates.end() ? std::nullopt : std::optional(routines[*hook].label);
    }
    if (candidates.empty() || (candidates.size() > 1 && differs_without(candidates)))
      return std::nullopt;
    // Invariant: the run diverges with the first `high` candidates, and not with the first `low`.
    std::size_t low = 0;
    for (std::size_t high = candidates.size(); high - low > 1;) {
      const std::size_t middle = std::midpoint(low, high);
      (differs_without(std::span(candidates).subspan(middle)) ? high : low) = middle;
    }
    return routines[candidates[low]].label;
  }

  std::optional<PassedTrial> find_passed_trial(Trial trial) const {
    const auto run = std::ranges::find_if(runs_, [&](const AuditRun& other_run) {
      return other_run.has_trial(trial) && !other_run.divergent_step;
    });
    if (run == runs_.end()) return std::nullopt;
    PassedTrial passed{trial};
    const auto reduce_coverage = [&](Coverage coverage, const std::string& reason) {
      passed.coverage = std::max(passed.coverage, coverage);
      passed.note += (passed.note.empty() ? "" : "; ") + reason;
    };
    const auto limit = std::ranges::find(run->limits, trial, &TrialLimit::trial);
    if (limit != run->limits.end()) reduce_coverage(limit->coverage, limit->note);
    if (passed.coverage == Coverage::skipped) return passed;

    const std::uint64_t last_result = std::max(run->last_result.step, range_.from);
    passed.step_count = last_result - range_.from;
    const auto& positions = std::ranges::find(run->trials, trial, &TrialPlan::trial)->positions;
    if (positions && (trial != Trial::threads || passed.note.empty())) {
      const auto active_step_count = static_cast<std::uint64_t>(
          std::ranges::lower_bound(*positions, last_result) - positions->begin());
      reduce_coverage(
          Coverage::sampled,
          std::format("{}at {} of {} steps", trial == Trial::threads ? "overlaps forced " : "",
                      active_step_count, passed.step_count));
      passed.step_count = active_step_count;
    }
    if (last_result < range_.to)
      reduce_coverage(Coverage::partial, std::format("up to step {}", last_result));
    return passed;
  }

  void check_recording(Audit& audit) const {
    const auto other = std::ranges::mismatch(runner_.get_baseline(),
                                             list_recorded_steps(file_.recording, range_.to))
                           .in1;
    if (other == runner_.get_baseline().end()) {
      audit.passed.push_back({Trial::recording, Coverage::full, range_.get_step_count()});
      return;
    }
    audit.finding = Finding{Trial::recording, other->step};
    if (!options_.locates_source) return;
    run_search(*audit.finding, [&] {
      return bisect(file_.recording, catalog_, {{.threads = 1}, options_.propagation_steps});
    });
  }

  SharedRecording file_;
  const Catalog& catalog_;
  const AuditOptions& options_;
  StepRange range_;
  AuditRunner runner_;
  std::vector<TrialPlan> plans_;
  std::vector<AuditRun> runs_;
};

}  // namespace

Audit audit(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
            const AuditOptions& options) {
  return Auditor(recording, launcher, catalog, options).run();
}

void require_clean_audit(const SourcePtr& recording, const Launcher& launcher,
                         const Catalog& catalog, const AuditOptions& options) {
  const Audit result = audit(recording, launcher, catalog, options);
  if (!result.finding) return;
  const Finding& finding = *result.finding;
  std::string text = format_audit_summary(result, Recording(recording).get_start_clock().calendar);
  text += " Cause: " + format_cause(finding);
  if (finding.failure) text += ". " + finding.failure->cause();
  throw Error(ErrorKind::game, "it fails its audit. " + text,
              {"Audit it for the whole report", Advice::audit}, recording->get_name());
}

}  // namespace mka
