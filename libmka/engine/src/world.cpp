#include <mka/error.hpp>
#include <mka/world.hpp>
#include <utility>

#include "step/world_core.hpp"

namespace mka {

World::World(std::shared_ptr<const Rules> rules, std::uint64_t seed, const WorldOptions& options)
    : core_(std::make_unique<core::WorldCore>(std::move(rules), seed, options)) {}

World::World(std::shared_ptr<const Rules> rules, const StateView& state,
             const WorldOptions& options)
    : core_(std::make_unique<core::WorldCore>(std::move(rules), state, options)) {}

std::unique_ptr<Simulation> Rules::create(std::uint64_t seed, const WorldOptions& options) const {
  return std::make_unique<World>(std::shared_ptr<const Rules>(shared_from_this(), this), seed,
                                 options);
}

std::unique_ptr<Simulation> Rules::load(const StateView& state, const WorldOptions& options) const {
  return std::make_unique<World>(std::shared_ptr<const Rules>(shared_from_this(), this), state,
                                 options);
}

World::World(std::unique_ptr<core::WorldCore> core) : core_(std::move(core)) {}
World::World(World&& other) noexcept { *this = std::move(other); }

// The call counter stays with the object, as do the recorders that have enabled it.
World& World::operator=(World&& other) noexcept {
  core_ = std::move(other.core_);
  is_in_mid_step_ = other.is_in_mid_step_;
  restore_count_ = other.restore_count_;
  return *this;
}

World::~World() = default;

std::span<const Outcome> World::run_step(std::span<const Command> commands,
                                         StepObserver* observer) {
  const core::ObserverScope scope(core_->routines, observer);
  return core_->step(commands);
}

const std::shared_ptr<const Rules>& World::rules() const { return core_->rules; }
const Clock& World::clock() const { return core_->store.clock; }
const Digest& World::digest() const { return core_->store.get_digest(); }

std::shared_ptr<const KeptState> World::keep() { return core_->store.create_checkpoint(*this); }

void World::restore(const StateView& state) {
  const auto target = detail::CheckpointBuilder::prepare_restore(state, *this);
  is_in_mid_step_ = true;
  ++restore_count_;
  core_->restore(*target);
  is_in_mid_step_ = false;
}

void World::enable_diagnostics() {
  if (core_->routines.write_tracker.is_enabled()) return;
  core_->store.enable_buckets();
  core_->routines.write_tracker.enable(core_->workers);
}

const WriteLog* World::get_write_log() const {
  return core_->routines.write_tracker.is_enabled() ? &core_->routines.write_tracker.log : nullptr;
}

std::span<const Command> World::ask_bots() {
  core::Routines& routines = core_->routines;
  routines.issued.clear();
  for (const std::size_t bot : routines.get_routines_by_role(Role::bot)) {
    Call call;
    routines.run_serially(bot, call);
  }
  return routines.issued.commands;
}

void World::run_queries(StepObserver* observer) {
  const core::ObserverScope scope(core_->routines, observer);
  for (const std::size_t query : core_->routines.get_routines_by_role(Role::query)) {
    Call call;
    core_->routines.run_serially(query, call);
    if (observer != nullptr) observer->on_action_end({.routine = query, .draws = call.draw_count});
  }
}

std::optional<BrokenInvariant> World::check_invariants() {
  std::string failure_detail;
  for (const std::size_t invariant : core_->routines.get_routines_by_role(Role::invariant)) {
    Call call;
    call.failure_detail = &failure_detail;
    core_->routines.run_serially(invariant, call);
    if (!call.has_passed) return BrokenInvariant{rules()->routines[invariant].name, failure_detail};
  }
  return std::nullopt;
}

Probe& World::get_probe() const { return *core_; }
const Profile& World::profile() const { return core_->routines.profile; }
std::size_t World::get_arena_bytes() const { return core_->store.get_arena_bytes(); }
Workers& World::workers() const { return core_->workers; }

const Identity& World::identity() const { return core_->store.identity(); }
const Schema& World::schema() const { return core_->store.schema(); }
std::size_t World::rows(std::size_t table) const { return core_->store.rows(table); }

const std::byte* World::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  return core_->store.read(column, range, scratch);
}

std::vector<void*> World::bind_requirements(
    const std::vector<AccessRequirement>& requirements) const {
  const std::scoped_lock lock(core_->binding_mutex);
  return core_->routines.bind_requirements(requirements);
}

std::byte* World::get_local_cells(ColumnRef column) {
  if (!schema()[column].local)
    throw Error(ErrorKind::usage, schema().format_column_name(column) + " is not local");
  return core_->store.get_column(column).data;
}

}  // namespace mka
