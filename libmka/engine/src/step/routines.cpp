#include "step/routines.hpp"

#include <algorithm>
#include <exception>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/platform/float_mode.hpp>
#include <utility>

#include "rules/planner.hpp"

namespace mka::core {
namespace {

constexpr std::size_t initial_event_bytes = 16'384;

Channel::Kind get_channel_kind(Role role, bool is_reduction_handler) {
  if (role == Role::command) return Channel::Kind::command;
  if (role == Role::event) return Channel::Kind::event;
  return is_reduction_handler ? Channel::Kind::reduction : Channel::Kind::message;
}

}  // namespace

Routines::Routines(const Rules& rules, Store& store, const WorldOptions& options)
    : observer(options.observer),
      write_tracker(rules, store),
      rules_(rules),
      store_(store),
      is_profiling_(options.profile),
      channels_(1) {
  profile.stages.resize(rules.plan.stages.size());
  profile.preparing.resize(rules.plan.stages.size());
  profile.routines.resize(rules.routines.size());
  profile.deliveries.resize(rules.routines.size());
  events.reserve(initial_event_bytes);
  current_events_.reserve(initial_event_bytes);
  get_effect_channel().record_bytes = sizeof(Effect);
  for (std::size_t index = 0; index < rules.routines.size(); ++index) {
    const Routine& routine = rules.routines[index];
    auto& same_role_routines = by_role_[static_cast<std::size_t>(routine.role)];
    same_role_routines.push_back(index);
    if (routine.role != Role::command && routine.role != Role::message &&
        routine.role != Role::event)
      continue;
    Channel* channel = find_channel(routine.role, routine.record.name);
    if (channel == nullptr) {
      channel = &channels_.emplace_back(
          Channel{get_channel_kind(routine.role, routine.is_reduction_handler), routine.record.name,
                  routine.record_bytes});
    }
    channel->handlers.push_back(index);
    channel->command_kind = static_cast<std::uint32_t>(same_role_routines.size() - 1);
    const auto& fields = routine.record.fields;
    channel->has_data = fields.size() > max_fields || std::ranges::any_of(fields, has_contents);
    channel->issued = &issued;
  }
  for (const Routine& routine : rules.routines)
    bindings_.push_back(bind_requirements(routine.requirements));
}

Channel* Routines::find_channel(Role role, std::string_view name) {
  for (Channel& channel : channels_) {
    if (channel.name == name && rules_.routines[channel.handlers[0]].role == role) return &channel;
  }
  return nullptr;
}

std::vector<void*> Routines::bind_requirements(const std::vector<AccessRequirement>& requirements) {
  std::vector<void*> bindings;
  bindings.reserve(requirements.size());
  for (const AccessRequirement& requirement : requirements)
    bindings.push_back(bind_requirement(requirement));
  return bindings;
}

void* Routines::bind_requirement(const AccessRequirement& requirement) {
  const Schema& schema = rules_.schema;
  const auto bind_cells = [&](std::string_view table) -> ColumnCells* {
    const std::size_t owner = schema.table_named(table);
    const auto elements = requirement.is_array
                              ? find_array_columns(schema.tables[owner], requirement.name)
                              : std::vector<std::size_t>();
    const ColumnRef column_ref = elements.empty() ? schema.column_named(table, requirement.name)
                                                  : ColumnRef{owner, elements[0]};
    validate_column_type(schema, column_ref, requirement.type);
    return &store_.get_column(column_ref);
  };
  const auto get_entity_table = [&] {
    return store_.get_entity_table(schema.table_named(requirement.table));
  };
  switch (requirement.access) {
    case AccessKind::read:
    case AccessKind::read_own:
    case AccessKind::write:
    case AccessKind::write_some:
    case AccessKind::write_any:
    case AccessKind::create:
      return bind_cells(requirement.table);
    case AccessKind::index:
      return &store_.get_or_add_index(schema.column_named(requirement.table, requirement.name))
                  .get_pairs();
    case AccessKind::entities:
    case AccessKind::groups:
    case AccessKind::own_groups:
    case AccessKind::destroy:
      return static_cast<TableRows*>(get_entity_table());
    case AccessKind::archive:
      if (requirement.name.empty()) return &get_entity_table()->archived;
      return bind_cells(requirement.table + "@archive");
    case AccessKind::read_keyed:
    case AccessKind::write_keyed:
    case AccessKind::set_timer:
      return store_.get_keyed_table(schema.table_named(requirement.table));
    case AccessKind::read_text:
    case AccessKind::write_text:
      return &store_.get_text_pool();
    case AccessKind::send:
    case AccessKind::reduce:
      return find_channel(Role::message, requirement.name);
    case AccessKind::emit:
      return find_channel(Role::event, requirement.name);
    case AccessKind::issue:
      return find_channel(Role::command, requirement.name);
    default:
      return nullptr;
  }
}

void Routines::rethrow_with_context(std::size_t routine) const {
  if (observer != nullptr) observer->on_routine_failure(routine);
  std::string cause = "it threw an exception that is not a std::exception";
  try {
    throw;
  } catch (const Error& error) {
    cause = error.cause();
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the default cause applies.
  }
  const Routine& info = rules_.routines[routine];
  const bool is_in_step = get_traits(info.role).runs_in_step && info.point != Point::load;
  std::throw_with_nested(
      Error(ErrorKind::game,
            std::format("{} failed {} step {}: {}", describe_routine(info),
                        is_in_step ? "in" : "at", now.step + (is_in_step ? 1 : 0), cause)));
}

void Routines::run_observed(std::size_t routine, Call& call) const {
  auto run = [&] { rules_.routines[routine].run(call); };
  observer->run_routine(routine, [](void* work) { (*static_cast<decltype(run)*>(work))(); }, &run);
}

void Routines::invoke_routine(std::size_t routine, Call& call) const {
  const DefaultFloatMode float_mode;
  call.bindings = get_bindings(routine);
  try {
    observer == nullptr ? rules_.routines[routine].run(call) : run_observed(routine, call);
  } catch (...) {
    rethrow_with_context(routine);
  }
}

void Routines::run_serially(std::size_t routine, Call& call, std::uint32_t player) {
  const Stopwatch timer(is_profiling_ ? &profile.routines[routine] : nullptr);
  call.now = now;
  call.now.player = player;
  call.outbox = &events;
  invoke_routine(routine, call);
}

void Routines::run_action(std::size_t routine, Call call) {
  write_tracker.begin_invocation(routine);
  run_serially(routine, call);
  report_action({.routine = routine, .draws = call.draw_count});
}

void Routines::report_action(Action action) const {
  if (observer == nullptr) return;
  action.phase = phase;
  if (observer->pending_changes_hash) {
    std::uint64_t hash = 0;
    for (std::size_t table = 0; table < rules_.schema.tables.size(); ++table) {
      if (store_.get_entity_table(table) != nullptr)
        hash = hash * 3 + store_.get_entity_table(table)->hash_pending_changes();
    }
    observer->pending_changes_hash = hash;
  }
  if (reports_actions) observer->on_action_end(action);
}

bool Routines::handle_events() {
  int round = 0;
  for (; !events.empty(); ++round) {
    std::swap(events, current_events_);
    events.clear();
    current_events_.for_each([&](const Channel& channel, std::span<const std::byte> records) {
      if (round == max_rounds) {
        throw Error(ErrorKind::game,
                    std::format("event '{}' exceeds {} rounds of cascading events in step {}",
                                channel.name, max_rounds, now.step + 1),
                    "End the cascade, or continue it with a timer");
      }
      for (; !records.empty(); records = records.subspan(channel.record_bytes)) {
        Call call;
        call.records = records.first(channel.record_bytes);
        for (const std::size_t handler : channel.handlers) run_action(handler, call);
      }
    });
  }
  return round > 0;
}

void IssuedCommands::clear() {
  // Reverse order gives each command its previous buffer if the bots issue the same sequence again.
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    if (command->data.capacity() == 0) continue;
    command->data.clear();
    spare_data.push_back(std::move(command->data));
  }
  commands.clear();
}

Command& issue_command(Channel& channel, std::uint32_t player) {
  auto& [commands, spare_data] = *channel.issued;
  commands.push_back({player, static_cast<std::uint32_t>(commands.size()), channel.command_kind});
  if (channel.has_data && !spare_data.empty()) {
    commands.back().data = std::move(spare_data.back());
    spare_data.pop_back();
  }
  return commands.back();
}

}  // namespace mka::core
