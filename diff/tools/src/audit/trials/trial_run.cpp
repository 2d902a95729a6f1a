#include "audit/trials/trial_run.hpp"

#include <algorithm>
#include <mka/save/save.hpp>
#include <utility>

#include <mka/internal/divergence/loading.hpp>
#include <mka/internal/divergence/origin.hpp>
#include "audit/trials/run_profiler.hpp"
#include "platform/libc_hooks.hpp"

namespace mka::diff {
namespace {

std::unique_ptr<Variation> make_variation(Trial trial, TrialRun& run) {
  for (const auto make : {make_state_check, make_history_variation, make_process_variation}) {
    if (auto variation = make(trial, run)) return variation;
  }
  return std::make_unique<Variation>(run);
}

std::optional<Trial> find_trial_for_routine(const RoutineInfo& routine) {
  if (routine.role == Role::query) return Trial::queries;
  if (routine.role == Role::bot) return Trial::bots;
  if (routine.role == Role::invariant) return Trial::invariants;
  return routine.is_load_hook() ? std::optional(Trial::reload) : std::nullopt;
}

}  // namespace

TrialRun::TrialRun(const Recording& recording, Catalog catalog, ReplayOptions options)
    : recording_(recording),
      catalog_(std::move(catalog)),
      options_(std::move(options)),
      observer_(options_, [this](const Action& action) { handle_action(action); }) {
  options_.world.observer = &observer_;
  std::ranges::sort(options_.trials, {}, &TrialPlan::trial);
  if (options_.collects_profile) profiler_ = std::make_unique<RunProfiler>();
  for (const TrialPlan& plan : options_.trials)
    trials_.push_back({plan, make_variation(plan.trial, *this)});
}

TrialRun::~TrialRun() = default;

template <class Work>
void TrialRun::run_as_game_code(const Work& work) {
  const bool on_engine = std::ranges::any_of(game_->routine_infos, [](const RoutineInfo& routine) {
    return routine.access_set.has_value();
  });
  const GameCode scope(!on_engine);
  work();
}

std::shared_ptr<const Definition> TrialRun::define_game() {
  // Compiling mods waits on real clocks.
  const GameCode scope(recording_.get_identity().mods.empty());
  return definition_for(recording_, catalog_);
}

void TrialRun::open_player() {
  player_.reset();
  game_ = define_game();
  is_new_game_ = !game_->can_load();
  observer_.setup_log.clear();
  run_as_game_code([&] {
    if (start_options_.save != nullptr) {
      player_.emplace(recording_, game_->load(Save(start_options_.save), options_.world),
                      options_.world);
      return;
    }
    try {
      player_.emplace(recording_, game_, options_.world, start_options_.step);
    } catch (const Error& error) {
      // A state that changes during loading is reported as a divergence, not as an error.
      if (error.advice() != Advice::audit || !game_->can_load()) throw;
      observer_.setup_log.clear();
      const Save keyframe =
          recording_.open_keyframe(recording_.get_keyframe_index(start_options_.step));
      player_.emplace(recording_, game_->load(keyframe, options_.world), options_.world);
    }
  });
  if (options_.skips_invariants) player_->skip_invariants();
}

StartInfo TrialRun::start(const WorkerStart& start_options, std::function<void()> send_keep_alive) {
  start_options_ = start_options;
  send_keep_alive_ = std::move(send_keep_alive);
  open_player();
  for (const ActiveTrial& trial : trials_) trial.variation->start();
  start_options_.save.reset();
  if (profiler_) profiler_->start(get_world());
  return describe_start();
}

StartInfo TrialRun::describe_start() const {
  const auto& routines = get_world().get_routines();
  StartInfo start_info{{player_->get_current_step(), compute_fingerprint()},
                       get_world().identity().build,
                       state_bytes(get_world()),
                       is_new_game_,
                       list_system_labels(routines)};
  for (const RoutineInfo& routine : routines)
    start_info.routines.push_back({make_routine_label(routine), find_trial_for_routine(routine)});
  for (const ActiveTrial& trial : trials_) {
    const Variation& variation = *trial.variation;
    if (variation.coverage != Coverage::full)
      start_info.limits.push_back({trial.plan.trial, variation.coverage, variation.note});
  }
  start_info.setup_steps = list_setup_steps();
  return start_info;
}

void TrialRun::run_earlier_game() {
  for (; player_->get_current_step() < start_options_.last; send_keep_alive_())
    run_as_game_code([&] { player_->step(); });
  open_player();
}

void TrialRun::start_new_game() {
  player_->replace_world(nullptr);
  game_ = define_game();
  observer_.setup_log.clear();
  run_as_game_code([&] {
    player_->replace_world(game_->create(recording_.get_start_clock().seed, options_.world));
  });
  is_new_game_ = true;
}

void TrialRun::load_state(std::shared_ptr<const Definition> game, const StateView& state) {
  const std::uint64_t before =
      is_traced() ? compute_digest(state, get_world().workers()).fingerprint : 0;
  // Destroy the old game first, since a game with global state cannot have two instances.
  player_->replace_world(nullptr);
  game_ = std::move(game);
  observer_.setup_log.clear();
  run_between_steps([&](StepObserver* /*observer*/) {
    player_->replace_world(game_->load(state, options_.world));
  });

  if (is_traced())
    report_action({OuterPhase::loading, find_first_changing_hook(list_setup_steps(), before)});
}

std::vector<SetupStep> TrialRun::list_setup_steps() const {
  std::vector<SetupStep> steps;
  for (const auto& [routine, hash] : observer_.setup_log)
    steps.push_back({make_routine_label(get_world().get_routines()[routine]), hash});
  return steps;
}

void TrialRun::run_between_steps(const std::function<void(StepObserver*)>& work) {
  observer_.excludes_routines = true;
  run_as_game_code([&] { work(is_traced() ? &observer_ : nullptr); });
  observer_.excludes_routines = false;
}

void TrialRun::report_action(const DivergenceSource& action) {
  const GameCode scope(false);
  if (is_traced() && listener_->is_tracing()) {
    listener_->on_action({.action = action,
                          .is_between_steps = is_between_steps_,
                          .pending_changes_hash = observer_.pending_changes_hash.value_or(0)});
  }
}

bool TrialRun::has_routines(Role role) const {
  return std::ranges::contains(get_world().get_routines(), role, &RoutineInfo::role);
}

void TrialRun::step(ActionListener* listener) {
  listener_ = listener;
  observer_.pending_changes_hash = is_traced() ? std::optional<std::uint64_t>(0) : std::nullopt;
  is_between_steps_ = true;
  const std::uint64_t position = player_->get_current_step();
  for (ActiveTrial& trial : trials_) {
    trial.is_active =
        trial.variation->coverage != Coverage::skipped && trial.plan.is_active_at(position);
    if (trial.is_active) trial.variation->before_step();
  }
  is_between_steps_ = false;
  // A trial may have replaced the world.
  call_counting_ = get_world().get_call_counter().enable();
  if (profiler_) profiler_->before_step(player_->get_next_step());
  run_as_game_code([&] { player_->step(is_traced() || profiler_ ? &observer_ : nullptr); });
  if (profiler_) profiler_->after_step(get_world());
  for (const ActiveTrial& trial : trials_) {
    if (trial.is_active) trial.variation->after_step();
  }
}

void TrialRun::handle_action(const Action& action) {
  const GameCode scope(false);
  if (profiler_) profiler_->after_action(get_world(), action);
  if (!is_traced() || !listener_->is_tracing()) return;
  for (const ActiveTrial& trial : trials_) {
    if (trial.is_active) trial.variation->after_action(action);
  }
  DivergenceSource source{is_between_steps_ ? OuterPhase::queries : SourcePhase(action.phase)};
  source.is_delivery = action.delivery;
  source.draw_counts[0] = action.draws;
  if (action.routine) {
    source.routine = make_routine_label(get_world().get_routines()[*action.routine]);
    if (source.routine->role == Role::command) source.command = action.command;
  }
  report_action(source);
}

const StateView& TrialRun::get_state() const {
  for (const ActiveTrial& trial : trials_) {
    if (const StateView* substitute =
            trial.is_active ? trial.variation->get_substitute_state() : nullptr)
      return *substitute;
  }
  return get_world();
}

bool TrialRun::requires_rehash() const {
  return std::ranges::any_of(trials_, [](const ActiveTrial& trial) {
    return trial.is_active && trial.variation->requires_rehash();
  });
}

Digest TrialRun::compute_state_digest(DigestMode mode) const {
  return mode == DigestMode::incremental && !requires_rehash()
             ? get_world().digest()
             : compute_digest(get_state(), get_world().workers());
}

std::uint64_t TrialRun::compute_fingerprint() const {
  return requires_rehash() ? compute_state_digest(DigestMode::rehashed).fingerprint
                           : get_world().digest().fingerprint;
}

RunProfile TrialRun::get_profile() const {
  return profiler_ ? profiler_->get_profile() : RunProfile();
}

std::optional<RoutineLabel> TrialRun::find_failed_routine() const {
  const auto routine = observer_.find_failed_routine();
  if (!routine || !game_ || *routine >= game_->routine_infos.size()) return std::nullopt;
  return make_routine_label(game_->routine_infos[*routine]);
}

}  // namespace mka::diff
