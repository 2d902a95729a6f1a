#include <algorithm>
#include <format>
#include <mka/state/snapshot.hpp>

#include <mka/internal/divergence/origin.hpp>
#include "audit/trials/trial_run.hpp"

namespace mka::diff {
namespace {

class SecondGame final : public Variation {
 public:
  using Variation::Variation;
  void start() override { get_run().run_earlier_game(); }
};

class NewGame final : public Variation {
 public:
  using Variation::Variation;

  void start() override {
    if (!get_run().get_recording().starts_new_game()) {
      limit_coverage(Coverage::skipped, "the recording doesn't start with one");
    } else if (get_run().get_world().definition().can_load()) {
      get_run().start_new_game();  // A game that cannot load is created in every run.
    }
  }
};

/// Runs the read-only routines of one role between steps, as only some players' machines do.
class ReadOnlyRoutines final : public Variation {
 public:
  ReadOnlyRoutines(TrialRun& run, Role role) : Variation(run), role_(role) {}

  void start() override {
    if (!get_run().has_routines(role_)) {
      limit_coverage(Coverage::skipped,
                     std::format("the game declares no {}", get_role_name(role_)));
    }
  }

  void before_step() override {
    Simulation& world = get_run().get_world();
    get_run().run_between_steps([&](StepObserver* observer) {
      if (role_ == Role::query) world.run_queries(observer);
      if (role_ == Role::bot) world.ask_bots();
      if (role_ == Role::invariant) world.check_invariants();
    });
    if (role_ == Role::query || !get_run().is_traced()) return;
    // Otherwise an attached game's write would first show after the next step's first routine.
    world.synchronize();
    DivergenceSource source{OuterPhase::queries};
    const auto& routines = world.get_routines();
    if (std::ranges::count(routines, role_, &RoutineInfo::role) == 1)
      source.routine = make_routine_label(*std::ranges::find(routines, role_, &RoutineInfo::role));
    get_run().report_action(source);
  }

  /// A write by such a routine sets no dirty bit. If the trial `rehash` is in the run, that trial
  /// detects it.
  bool requires_rehash() const override {
    return coverage != Coverage::skipped && !get_run().get_options().has_trial(Trial::rehash);
  }

 private:
  Role role_;
};

class Reload final : public LoadingVariation {
 public:
  using LoadingVariation::LoadingVariation;

  void before_step() override {
    // A process that joined at this step has just defined the game and loaded it.
    const TrialPlan* joins = get_run().get_options().find_plan(Trial::late_join);
    if (joins != nullptr && joins->is_active_at(get_run().get_player().get_current_step()) &&
        get_run().get_player().get_current_step() > get_run().get_recording().get_first_step())
      return;
    copy_.assign(get_run().get_world(), get_run().get_world().workers());
    get_run().load_state(get_run().define_game(), copy_);
  }

 private:
  Snapshot copy_;
};

}  // namespace

void LoadingVariation::start() {
  if (!get_run().get_world().definition().can_load())
    limit_coverage(Coverage::skipped, "the game is not restorable");
}

std::unique_ptr<Variation> make_history_variation(Trial trial, TrialRun& run) {
  switch (trial) {
    case Trial::second_game:
      return std::make_unique<SecondGame>(run);
    case Trial::new_game:
      return std::make_unique<NewGame>(run);
    case Trial::queries:
      return std::make_unique<ReadOnlyRoutines>(run, Role::query);
    case Trial::bots:
      return std::make_unique<ReadOnlyRoutines>(run, Role::bot);
    case Trial::invariants:
      return std::make_unique<ReadOnlyRoutines>(run, Role::invariant);
    case Trial::late_join:
      return std::make_unique<LoadingVariation>(run);
    case Trial::reload:
      return std::make_unique<Reload>(run);
    case Trial::rollback:
      return make_rollback_variation(run);
    default:
      return nullptr;
  }
}

}  // namespace mka::diff
