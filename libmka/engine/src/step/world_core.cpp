#include "step/world_core.hpp"

#include <cstdio>
#include <cstdlib>
#include <format>
#include <mka/error.hpp>
#include <mka/state/rows.hpp>
#include <utility>

namespace mka::core {
namespace {

constexpr std::size_t initial_command_capacity = 256;

}  // namespace

WorldCore::WorldCore(std::shared_ptr<const Rules> game, std::uint64_t seed,
                     const WorldOptions& world_options)
    : rules(std::move(game)), options(world_options), store(*rules, seed) {
  initialize(Role::start);
}

WorldCore::WorldCore(std::shared_ptr<const Rules> game, const StateView& state,
                     const WorldOptions& world_options)
    : rules(std::move(game)), options(world_options), store(*rules, state, workers) {
  initialize(Role::hook);
}

WorldCore::WorldCore(std::shared_ptr<const Rules> game, const KeptState& state)
    : rules(std::move(game)), options{.threads = 1}, store(*rules, state, workers) {
  store.update_fingerprint(workers);
}

void WorldCore::initialize(Role role) {
  for (std::size_t table = 0; table < rules->schema.tables.size(); ++table) {
    Channel* channel = routines.find_channel(
        Role::event, get_deletion_event_name(rules->schema.tables[table].name));
    if (channel != nullptr && store.get_entity_table(table) != nullptr)
      deletion_events_.push_back({store.get_entity_table(table), channel});
  }
  for (const std::size_t handler : routines.get_routines_by_role(Role::command)) {
    const auto make_storage = rules->routines[handler].make_handler_storage;
    handler_storage_.push_back(make_storage == nullptr ? nullptr : make_storage());
  }
  store.set_thread_count(workers.get_thread_count());
  order_.reserve(initial_command_capacity);
  outcomes_.reserve(initial_command_capacity);
  routines.issued.commands.reserve(initial_command_capacity);
  run_setup_routines(role);
  stages_.emplace(*rules, options, store, routines, workers);
  routines.profile.phases = {};
}

/// Runs the start routines of a new game, or the load hooks of a stored one.
void WorldCore::run_setup_routines(Role role) {
  update_step_context();
  for (const std::size_t routine : routines.get_routines_by_role(role)) {
    if (role == Role::hook && rules->routines[routine].point != Point::load) continue;
    routines.run_action(routine);
    drain_pending_changes(store.clock.step);
    if (routines.observer != nullptr) routines.observer->on_setup_end(routine, store);
  }
  store.update_fingerprint(workers);
  store.clear_dirty_bits();
}

void WorldCore::restore(const KeptState& state) {
  store.restore(state, LocalCells::preserved, workers);
  store.edit_identity().continue_from(state.identity(), store.clock.step);
  run_setup_routines(Role::hook);
  if (store.get_digest().fingerprint != state.fingerprint()) {
    throw Error(
        ErrorKind::game,
        std::format("the game's load hooks changed the restored state of step {}",
                    store.clock.step),
        {"Remove all state writes from the load hooks; an audit names the column", Advice::audit});
  }
}

void WorldCore::update_step_context() {
  const Clock& clock = store.clock;
  const StepDays days(clock.calendar, clock.step);
  routines.now = {clock.step, clock.seed, clock.date(), days.end - days.first};
}

template <class Work>
void WorldCore::run_phase(Phase phase, const Work& work) {
  const Stopwatch stopwatch(
      options.profile ? &routines.profile.phases[static_cast<std::size_t>(phase)] : nullptr);
  routines.phase = phase;
  work();
}

std::span<const Outcome> WorldCore::step(std::span<const Command> commands) {
  run_phases(commands);
  ++routines.profile.steps;
  update_step_context();
#ifndef NDEBUG
  if (const auto index = store.rebuild_indices()) {
    std::fputs(std::format("mka: the index of {} differs from a rebuilt one in step {}\n", *index,
                           store.clock.step)
                   .c_str(),
               stderr);
    std::abort();
  }
#endif
  return outcomes_;
}

void WorldCore::run_phases(std::span<const Command> commands) {
  const std::uint64_t step = store.clock.step + 1;
  const std::size_t text_bytes = store.get_text_bytes();
  run_phase(Phase::commands, [&] {
    store.clear_dirty_bits();
    routines.write_tracker.log.begin_step();
    run_point(Point::step_start);
    run_commands(commands);
    run_point(Point::after_commands);
  });
  run_phase(Phase::timers, [&] {
    timers_.fire_due_timers();
    run_point(Point::after_timers);
  });
  run_phase(Phase::systems, [&] {
    if (stages_) stages_->run({store.clock.calendar, store.clock.step});
    run_point(Point::after_systems);
  });
  apply_pending_changes(step);
  bool has_more_work = false;
  run_phase(Phase::changes, [&] { has_more_work = run_point(Point::step_end); });
  if (has_more_work) drain_pending_changes(step);
  run_phase(Phase::fingerprint, [&] {
    routines.write_tracker.end_invocation();
    if (!store.identity().uses_format2_rules) store.collect_text(text_bytes);
    store.clock.step = step;
    store.update_fingerprint(workers);
    routines.report_action({});
  });
}

void WorldCore::run_commands(std::span<const Command> commands) {
  compute_command_order(commands, order_);
  outcomes_.assign(commands.size(), Outcome::rejected);
  for (const std::size_t index : order_) {
    const Command& command = commands[index];
    if (!command_validator_.is_valid(command)) continue;
    const std::size_t handler = routines.get_routines_by_role(Role::command)[command.kind];
    Call call;
    call.fields = &command.fields;
    call.command = &command;
    call.handler_storage = handler_storage_[command.kind].get();
    routines.write_tracker.begin_invocation(handler);
    routines.run_serially(handler, call, command.player);
    if (call.has_passed) outcomes_[index] = Outcome::accepted;
    routines.report_action({.routine = handler, .command = index, .draws = call.draw_count});
  }
}

/// Handles queued events, then runs the hooks of `point`. Returns whether any game code ran.
bool WorldCore::run_point(Point point) {
  bool has_run = routines.handle_events();
  for (const std::size_t hook : routines.get_routines_by_role(Role::hook)) {
    if (rules->routines[hook].point != point) continue;
    routines.run_action(hook);
    has_run = true;
  }
  return has_run;
}

void WorldCore::apply_pending_changes(std::uint64_t step) {
  run_phase(Phase::changes, [&] {
    routines.write_tracker.end_invocation();
    run_with_step_context(step, [&] { store.apply_changes(step); });
    routines.report_action({});
  });
  run_phase(Phase::regrouping, [&] {
    store.compact_rows(options.regrouping);
    routines.report_action({});
  });
  for (const auto& [table, channel] : deletion_events_) {
    for (const std::uint64_t id : table->get_deleted_ids()) routines.events.post(*channel, id);
  }
}

/// Applies pending changes and handles their events until none remain for the next step.
void WorldCore::drain_pending_changes(std::uint64_t step) {
  bool has_more_work = true;
  for (int round = 0; has_more_work; ++round) {
    if (round == max_rounds) {
      throw Error(
          ErrorKind::game,
          std::format("deletions and their events exceed {} rounds in step {}", max_rounds, step),
          "End the cascade, or continue it with a timer");
    }
    apply_pending_changes(step);
    run_phase(Phase::changes, [&] { has_more_work = routines.handle_events(); });
  }
}

void WorldCore::poke(ColumnRef column, std::size_t row, std::int64_t delta) {
  store.inject_fault(column, row, delta);
  store.update_fingerprint(workers);
  routines.write_tracker.log.add_external_write(column);
}

std::span<const std::byte> WorldCore::get_watchpoint_memory(
    ColumnRef column, std::span<const std::uint64_t> identity) {
  const auto row = find(column.table, identity, no_row);
  if (KeyedTable* keyed = store.get_keyed_table(column.table)) {
    // Assigning the value again would trigger the watchpoint.
    if (keyed->watchpoint_key != hash_key(identity) || keyed->watchpoint_column != column.column) {
      keyed->watchpoint_key = hash_key(identity);
      keyed->watchpoint_column = column.column;
      keyed->watchpoint_value = row ? read_cell(store, column, *row) : KeyedTable::absent_row_value;
    }
    return std::as_bytes(std::span(&keyed->watchpoint_value, 1));
  }
  if (!row) return {};
  const ColumnStore& cells = store.get_column(column);
  return {cells.data + *row * cells.width, cells.width};
}

std::optional<std::uint64_t> WorldCore::get_watchpoint_value(
    ColumnRef column, std::span<const std::uint64_t> identity) {
  if (const KeyedTable* keyed = store.get_keyed_table(column.table)) {
    if (keyed->watchpoint_value == KeyedTable::absent_row_value) return std::nullopt;
    return keyed->watchpoint_value;
  }
  const auto row = find(column.table, identity, no_row);
  return row ? std::optional(read_cell(store, column, *row)) : std::nullopt;
}

bool WorldCore::changed(ColumnRef column, std::size_t row) const {
  return store.get_dense_table(column.table) != nullptr && row < store.rows(column.table) &&
         store.get_column(column).is_row_dirty(row);
}

std::optional<std::size_t> WorldCore::find(std::size_t table,
                                           std::span<const std::uint64_t> identity,
                                           std::size_t hint) const {
  const bool is_dynamic = store.schema().tables[table].kind == TableKind::dynamic;
  return is_dynamic ? store.get_entity_table(table)->find(identity[0])
                    : find_row(store, table, identity, hint);
}

}  // namespace mka::core
