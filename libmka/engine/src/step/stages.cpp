#include "step/stages.hpp"

#include <algorithm>
#include <iterator>
#include <mka/detail/core/random_stream.hpp>
#include <mka/internal/numbers.hpp>

namespace mka::core {
namespace {

// Below this cost, dispatching work and moving its data between cores takes longer than it saves.
constexpr std::chrono::microseconds min_parallel_cost{40};
constexpr std::chrono::nanoseconds batch_dispatch_cost{200};

}  // namespace

Stages::Stages(const Rules& rules, const WorldOptions& options, Store& store, Routines& routines,
               Workers& workers)
    : options_(options), store_(store), routines_(routines), workers_(workers) {
  std::size_t batch_count = 0;
  for (const auto& stage : rules.plan.stages) {
    auto& systems = stages_.emplace_back();
    for (const std::size_t routine : stage)
      batch_count += systems.emplace_back(rules, routine, store, routines).get_batch_count();
  }
  const auto get_system_run = [&](std::size_t routine) -> SystemRun& {
    return *std::ranges::find(stages_[rules.plan.access_sets[routine].stage], routine,
                              &SystemRun::get_routine);
  };
  for (const auto& chain : rules.chains) {
    for (std::size_t index = 1; index < chain.size(); ++index)
      get_system_run(chain[index - 1]).set_next_in_chain(get_system_run(chain[index]));
  }
  due_systems_.reserve(rules.routines.size());
  work_.reserve(batch_count);
}

void Stages::run(const StepDays& days) {
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    const Stopwatch stopwatch(routines_.is_profiling() ? &routines_.profile.stages[stage]
                                                       : nullptr);
    prepare_stage(stage, days);
    run_stage();
  }
}

void Stages::prepare_stage(std::size_t stage, const StepDays& days) {
  const Stopwatch stopwatch(routines_.is_profiling() ? &routines_.profile.preparing[stage]
                                                     : nullptr);
  due_systems_.clear();
  work_.clear();
  cost_ = {};
  // An observer must see each stage separately, so it disables fusion.
  const bool can_fuse = routines_.observer == nullptr;
  for (SystemRun& system : stages_[stage]) {
    if (!system.prepare(days)) continue;
    due_systems_.push_back(&system);
    cost_ += system.estimate_cost();
    if (can_fuse && !system.is_fused()) cost_ += system.fuse_followers(days);
  }
  // Earlier routines may have stored an invalid reference, which these systems would use as an
  // index.
  if (!due_systems_.empty())
    run_with_step_context(routines_.now.step + 1, [&] { store_.validate_refs(); });
  // Each lane gets the same fraction of every system's batches, and so the same rows in every
  // stage.
  for (std::size_t lane = 0, lane_count = due_systems_.size() > 1 ? workers_.get_lane_count() : 1;
       lane < lane_count; ++lane) {
    for (SystemRun* system : due_systems_) {
      const std::size_t batch_count = system->get_batch_count();
      if (batch_count == 1 && lane > 0) continue;
      const std::size_t end = ceil_div(batch_count * (lane + 1), lane_count);
      for (std::size_t batch = ceil_div(batch_count * lane, lane_count); batch < end; ++batch) {
        if (system->has_work_in(batch)) work_.push_back({system, batch});
      }
    }
  }
  if (options_.schedule) shuffle_work();
  routines_.write_tracker.end_invocation();
}

void Stages::run_stage() {
  const bool interleaves_reports =
      routines_.reports_actions && !routines_.observer->runs_whole_stages;
  if (!interleaves_reports) run_due_systems();
  for (SystemRun* system : due_systems_) {
    if (interleaves_reports) run_system(system);
    const std::uint64_t draw_count = system->collect_results();
    if (routines_.reports_actions)
      routines_.report_action({.routine = system->get_routine(), .draws = draw_count});
  }
  // The systems of a stage write disjoint columns, so each one's output can still be hashed alone.
  for (const SystemRun* system : due_systems_)
    routines_.write_tracker.begin_invocation(system->get_routine());
  for (SystemRun* system : due_systems_) system->deliver_records();
}

void Stages::run_work_items(std::span<const WorkItem> work) {
  StepObserver* const observer = routines_.observer;
  if (observer != nullptr) {
    dispatched_systems_.clear();
    for (const WorkItem item : work) {
      if (item.batch == 0) dispatched_systems_.push_back(item.system->get_routine());
    }
    observer->on_dispatch(dispatched_systems_, work.size());
  }
  const auto run_item = [work, observer](std::size_t item, unsigned /*worker*/) {
    work[item].system->run_batch(work[item].batch);
    if (observer != nullptr) observer->on_batch_end();
  };
  const Profile::Time cost = cost_ - std::ssize(work) * batch_dispatch_cost;
  if (options_.threads != 0 || options_.schedule || cost >= min_parallel_cost)
    return workers_.for_each(work.size(), run_item);
  for (std::size_t item = 0; item < work.size(); ++item) run_item(item, 0);
}

void Stages::run_system(const SystemRun* system) {
  system_work_.clear();
  std::ranges::copy_if(work_, std::back_inserter(system_work_),
                       [&](WorkItem work) { return work.system == system; });
  run_work_items(system_work_);
}

void Stages::run_due_systems() {
  if (routines_.observer == nullptr || !routines_.observer->serializes_systems)
    return run_work_items(work_);
  for (const SystemRun* system : due_systems_) run_system(system);
}

void Stages::shuffle_work() {
  const RandomStream random_stream{options_.schedule.value_or(0),
                                   static_cast<std::uint32_t>(routines_.now.step)};
  for (std::size_t remaining_count = work_.size(); remaining_count > 1; --remaining_count) {
    std::swap(work_[remaining_count - 1],
              work_[random_stream.draw_uniform(
                  make_id(static_cast<std::uint32_t>(due_systems_[0]->get_routine()),
                          static_cast<std::uint32_t>(remaining_count)),
                  0, remaining_count - 1)]);
  }
}

}  // namespace mka::core
