// The lifetime of an attached game: its start, its loads and restores, and its `Simulation`.

#include <atomic>
#include <format>
#include <mka/error.hpp>
#include <mutex>
#include <set>
#include <utility>

#include "part_dispatcher.hpp"
#include "restore.hpp"

namespace mka {
namespace {

class AttachedRuntime;

/// The simulation that currently owns this process's globals.
std::atomic<AttachedRuntime*> owner_of_globals = nullptr;

class AttachedRuntime final : public AttachedSimulation {
 public:
  AttachedRuntime(const AttachedDefinition& definition, const WorldOptions& options, Clock clock)
      : definition_(definition.shared_from_this(), &definition),
        identity_(definition.identity),
        clock_(clock),
        workers_(options.threads),
        state_(*this, definition),
        runner_(*this, definition, state_, options.profile) {
    identity_.lineage = Lineage::create_root();
    identity_.machine = format_machine(workers_.get_thread_count());
  }

  ~AttachedRuntime() override {
    AttachedRuntime* self = this;
    owner_of_globals.compare_exchange_strong(self, nullptr);
  }

  void start() {
    const auto& start = definition_->start;
    if (!start.run || !definition_->step.run) {
      throw Error(ErrorKind::usage, identity_.game + " can only be watched",
                  "Declare a start routine and a step routine");
    }
    if (definition_->is_in_globals) {
      if (AttachedRuntime* previous_owner = owner_of_globals.exchange(this))
        previous_owner->game_.reset();
    }
    runner_.run_routine(start.index, [&] { game_ = start.run(clock_.seed); });
    if (!game_)
      throw Error(ErrorKind::game, "the start routine of " + identity_.game + " returned null");
  }

  void set_watched_game(void* game) {
    game_ = std::shared_ptr<void>(std::shared_ptr<void>(), game);
  }

  void continue_from(const Snapshot& state, const UnsetCells& unset) {
    identity_.continue_from(state.identity(), clock_.step);
    attached::load_state(get_restore_target(), state, unset);
    run_after_load();
  }

  void synchronize() const override {
    // A watched game is captured only by its `Watch`, directly after a tick.
    if (is_in_mid_step_ || !game_ || !definition_->step.run || is_synchronization_paused()) return;
    const std::scoped_lock lock(synchronization_mutex_);
    state_.capture_external_writes(attached::Mirror::CapturePoint::concurrent_with_readers);
  }

  std::shared_ptr<const KeptState> keep() override {
    synchronize();
    auto checkpoint = checkpoint_builder_.create_checkpoint(*this, state_);
    last_checkpoint_ = checkpoint;
    return checkpoint;
  }

  void restore(const StateView& state) override {
    const auto target = detail::CheckpointBuilder::prepare_restore(state, *this);
    bool is_captured = true;
    try {
      synchronize();
    } catch (const Error&) {
      is_captured = false;  // `target` replaces the invalid state.
    }
    const SynchronizationPause pause(*this);
    // A setter may throw after some cells are written, so a failed restore rolls back to `backup`.
    auto backup = last_checkpoint_.lock();
    if (!backup || backup->fingerprint() != digest().fingerprint) backup = keep();
    try {
      if (!is_captured || !try_restore_in_place(*target)) overwrite_state(*target);
    } catch (const std::exception&) {
      is_in_mid_step_ = true;
      overwrite_state(*backup);
      is_in_mid_step_ = false;
      throw;
    }
    identity_.continue_from(target->identity(), clock_.step);
    ++restore_count_;
  }

  void accept_restore(std::uint64_t clock_step) override {
    clock_.step = clock_step;
    state_.capture();
    // The restore is not a write of any step.
    if (state_.write_tracker) state_.write_tracker.emplace(digest());
    state_.change_logger.clear_all_logs();
    identity_.lineage = identity_.lineage.create_continuation(clock_step);
    ++restore_count_;
  }

  void capture() { state_.capture(); }

  void* get_game() const override {
    if (game_) return game_.get();
    throw Error(ErrorKind::usage,
                identity_.game + " lives in globals, which a later game has taken over",
                "Run one game at a time in each process");
  }

  void enable_part_reporting(StepObserver* observer) override {
    part_dispatcher_.select();
    runner_.observer = observer;
  }

  bool has_member(ColumnRef column_ref, std::size_t row) const {
    const layout::Column* column =
        definition_->tables[column_ref.table].find_source_column(column_ref.column);
    return column == nullptr || !column->exists ||
           column->exists(state_.mirror.get_table(column_ref.table).items.at(row));
  }

  void set_part_wrapper(PartWrapper wrapper) { part_dispatcher_.set_wrapper(std::move(wrapper)); }

  std::span<const Command> ask_bots() override {
    bot_commands_.clear();
    for (const auto& bot : definition_->bots)
      runner_.run_routine(bot.index, [&] { bot.run(get_game(), *this, bot_commands_); });
    for (std::size_t index = 0; index < bot_commands_.size(); ++index)
      bot_commands_[index].sequence = static_cast<std::uint32_t>(index);
    return bot_commands_;
  }

  void run_queries(StepObserver* observer) override {
    for (const auto& query : definition_->queries) {
      runner_.run_routine(query.index, [&] { query.run(get_game()); });
      state_.capture_external_writes();
      if (observer != nullptr) observer->on_action_end({.routine = query.index});
    }
  }

  std::optional<BrokenInvariant> check_invariants() override {
    for (const auto& invariant : definition_->invariants) {
      std::optional<std::string> detail;
      runner_.run_routine(invariant.index, [&] { detail = invariant.run(get_game()); });
      if (detail) return BrokenInvariant{runner_.routines[invariant.index].name, *detail};
    }
    return std::nullopt;
  }

  const Definition& definition() const override { return *definition_; }
  const Clock& clock() const override { return clock_; }
  const Digest& digest() const override { return state_.mirror.get_digest(); }
  const std::vector<RoutineInfo>& get_routines() const override { return runner_.routines; }
  Workers& workers() const override { return workers_; }
  const Profile& profile() const override { return runner_.profile; }

  void enable_diagnostics() override {
    synchronize();
    if (state_.write_tracker) return;
    state_.mirror.enable_buckets();
    state_.write_tracker.emplace(digest());
  }
  std::shared_ptr<ChangeLog> create_change_log() override {
    enable_diagnostics();
    return state_.change_logger.create_log();
  }
  void clear_change_log(ChangeLog& log) override { state_.change_logger.clear_log(log); }
  const WriteLog* get_write_log() const override {
    return state_.write_tracker ? &state_.write_tracker->get_log() : nullptr;
  }

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return definition_->schema; }
  std::size_t rows(std::size_t table) const override { return state_.mirror.rows(table); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    return state_.mirror.read(column, range, scratch);
  }

 private:
  Probe& get_probe() const override { return state_; }

  std::span<const Outcome> run_step(std::span<const Command> commands,
                                    StepObserver* observer) override {
    // If another game has replaced the globals, the step throws before it changes any state.
    if (!game_) is_in_mid_step_ = false;
    runner_.observer = observer;
    return part_dispatcher_.run_step(commands, clock_);
  }

  attached::RestoreTarget get_restore_target() {
    return {*definition_, get_game(), state_.mirror, rebuild_inputs_};
  }

  void run_after_load() {
    const auto& hook = definition_->after_load;
    if (hook.run) runner_.run_routine(hook.index, [&] { hook.run(get_game()); });
  }

  void capture_restored_state(const KeptState& state) {
    state_.capture_external_writes();
    state_.adopt_object_numbers(state);
    state_.change_logger.clear_all_logs();
    checkpoint_builder_.set_base_checkpoint(state, state_);
  }

  /// Writes what differs, and returns whether the result is `state`. Setters, listeners and rebuild
  /// functions may change what was equal, so it tries again, at last without reusing items.
  bool try_restore_in_place(const KeptState& state) {
    clock_ = state.clock();
    for (const bool reuses_items : {true, true, false}) {
      attached::apply_plan(get_restore_target(), state,
                           attached::plan_restore(*definition_, state_.mirror, state,
                                                  rebuild_inputs_, reuses_items));
      run_after_load();
      try {
        capture_restored_state(state);
      } catch (const Error&) {
        return false;  // If reusing items is not the cause, `overwrite_state` reports it.
      }
      if (digest().fingerprint == state.fingerprint()) return true;
    }
    return false;
  }

  void overwrite_state(const KeptState& state) {
    clock_ = state.clock();
    attached::load_state(get_restore_target(), state);
    run_after_load();
    capture_restored_state(state);
    for (std::size_t table = 0; table < schema().tables.size(); ++table) {
      if (digest().tables[table].hash == state.digest().tables[table].hash) continue;
      throw Error(ErrorKind::game,
                  std::format("after restoring step {}, table {} differs from the checkpoint",
                              clock_.step, schema().tables[table].name),
                  "Make the description and the after_load routine restore every value");
    }
  }

  std::shared_ptr<const AttachedDefinition> definition_;
  Identity identity_;
  Clock clock_;
  mutable Workers workers_;
  mutable attached::StateCapture state_;  // `synchronize` updates it.
  mutable std::mutex synchronization_mutex_;
  attached::StepRunner runner_;
  std::shared_ptr<void> game_;
  detail::CheckpointBuilder checkpoint_builder_;
  std::weak_ptr<const KeptState> last_checkpoint_;
  std::set<ColumnRef> rebuild_inputs_;
  std::vector<Command> bot_commands_;
  attached::PartDispatcher part_dispatcher_{runner_};
};

}  // namespace

void set_part_wrapper(AttachedSimulation& simulation, PartWrapper wrapper) {
  static_cast<AttachedRuntime&>(simulation).set_part_wrapper(std::move(wrapper));
}

void* get_attached_game(const Simulation& simulation) {
  get_attached_definition(simulation.definition());
  return static_cast<const AttachedSimulation&>(simulation).get_game();
}

std::unique_ptr<AttachedSimulation> AttachedSimulation::create_watched(const Definition& definition,
                                                                       void* game,
                                                                       std::uint64_t seed,
                                                                       std::uint64_t clock_step) {
  auto runtime =
      std::make_unique<AttachedRuntime>(get_attached_definition(definition), WorldOptions{},
                                        Clock{clock_step, seed, definition.calendar});
  runtime->set_watched_game(game);
  runtime->capture();
  return runtime;
}

bool AttachedDefinition::has_member(const Simulation& game, ColumnRef column,
                                    std::size_t row) const {
  return static_cast<const AttachedRuntime&>(game).has_member(column, row);
}

bool AttachedDefinition::has_setter(ColumnRef column) const {
  const layout::Column* source = tables[column.table].find_source_column(column.column);
  return source != nullptr && source->set && !source->is_derived &&
         source->write_limit == WriteLimit::setter;
}

std::unique_ptr<Simulation> AttachedDefinition::create(std::uint64_t seed,
                                                       const WorldOptions& options) const {
  auto runtime = std::make_unique<AttachedRuntime>(*this, options, Clock{0, seed, calendar});
  runtime->start();
  runtime->capture();
  return runtime;
}

std::unique_ptr<Simulation> AttachedDefinition::load(const StateView& stored,
                                                     const WorldOptions& options) const {
  return load_migrated(stored, {}, options);
}

std::unique_ptr<Simulation> AttachedDefinition::load_migrated(const StateView& stored,
                                                              const UnsetCells& unset,
                                                              const WorldOptions& options) const {
  require_load_support("loading a stored state");
  if (stored.is_in_mid_step()) {
    throw Error(ErrorKind::damaged,
                "the state was captured in the middle of a step, and cannot be loaded",
                "Use an older save");
  }
  require_compatible_state(stored);
  auto runtime = std::make_unique<AttachedRuntime>(*this, options, read_clock(stored));
  {
    Snapshot copy;
    copy.assign(stored, runtime->workers());
    require_valid_state(copy);
    runtime->start();
    runtime->continue_from(copy, unset);
  }
  runtime->capture();
  return runtime;
}

}  // namespace mka
