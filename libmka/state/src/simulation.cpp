#include <array>
#include <format>
#include <mka/internal/enumerators.hpp>
#include <mka/simulation.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/state/probe.hpp>
#include <utility>

namespace mka {
namespace {

template <class Enum>
struct NamedEnumerator {
  Enum value;
  std::string_view name;
};

}  // namespace

std::string format_source_location(const char* file, unsigned line) {
  // The directories would expose paths of the machine that built the game.
  const std::string_view path = file;
  return std::format("{}:{}", path.substr(path.find_last_of("/\\") + 1), line);
}

static_assert(covers_enum(role_traits));

std::string_view get_role_name(Role role) { return get_traits(role).name; }

std::string_view get_frequency_name(Every every) {
  static constexpr auto names = std::to_array<NamedEnumerator<Every>>({{Every::step, "step"},
                                                                       {Every::day, "day"},
                                                                       {Every::week, "week"},
                                                                       {Every::month, "month"},
                                                                       {Every::year, "year"}});
  static_assert(covers_enum(names));
  return names[static_cast<std::size_t>(every)].name;
}

std::string_view get_step_phase_name(Phase phase) {
  static constexpr std::array<NamedEnumerator<Phase>, phase_count> names{
      {{Phase::commands, "commands"},
       {Phase::timers, "timers"},
       {Phase::systems, "systems"},
       {Phase::changes, "changes"},
       {Phase::regrouping, "regrouping"},
       {Phase::fingerprint, "fingerprint"}}};
  static_assert(covers_enum(names));
  return names[static_cast<std::size_t>(phase)].name;
}

std::vector<std::vector<std::size_t>> group_systems_by_stage(
    const std::vector<RoutineInfo>& routines) {
  std::vector<std::vector<std::size_t>> stages;
  for (std::size_t index = 0; index < routines.size(); ++index) {
    const RoutineInfo& routine = routines[index];
    if (routine.role != Role::system || !routine.access_set) continue;
    if (routine.access_set->stage >= stages.size()) stages.resize(routine.access_set->stage + 1);
    stages[routine.access_set->stage].push_back(index);
  }
  return stages;
}

std::unique_ptr<Simulation> Definition::load_migrated(const StateView& state,
                                                      const UnsetCells& /*unset*/,
                                                      const WorldOptions& options) const {
  return load(state, options);
}

void Definition::require_load_support(std::string_view operation) const {
  if (can_load()) return;
  throw Error(ErrorKind::usage,
              std::format("{} needs a game that can load a state, and {} can only start a new game",
                          operation, identity.game),
              "Make the game restorable, so that its state can be written back");
}

std::span<const Outcome> Simulation::step(std::span<const Command> commands,
                                          StepObserver* observer) {
  if (is_in_mid_step_) {
    throw Error(ErrorKind::usage, "this game failed in an earlier step", "Load or start a new one");
  }
  if (const Clock& now = clock(); now.step >= now.calendar.get_max_step()) {
    throw Error(ErrorKind::usage, std::format("the calendar ends at step {}", now.step));
  }
  for (const Command& command : commands) require_well_formed(schema().commands, command);
  is_in_mid_step_ = true;
  if (std::exchange(counted_restore_count_, restore_count_) != restore_count_ &&
      !call_counter_.is_watched())
    call_counter_.discard_pending_calls();
  std::span<const Outcome> outcomes;
  auto run = [&] { outcomes = run_step(commands, observer); };
  call_counter_.run_step([](void* call) { (*static_cast<decltype(run)*>(call))(); }, &run);
  is_in_mid_step_ = false;
  return outcomes;
}

std::shared_ptr<const KeptState> Simulation::keep() {
  return KeptState::create_copy(*this, definition(), workers());
}

void Simulation::restore(const StateView& /*state*/) {
  throw Error(ErrorKind::usage, "this kind of simulation cannot replace its state in place",
              "Load the state as a new game");
}

std::uint64_t compute_poked_value(const StateView& state, std::uint64_t step, ColumnRef column,
                                  std::size_t row, std::int64_t delta) {
  const TableInfo& info = state.schema().tables[column.table];
  const std::string name = state.schema().format_column_name(column);
  if (!info.is_value_column(column.column) || state.schema()[column].local) {
    throw Error(ErrorKind::usage, name + " is a reference, id, key, text, local or bookkeeping",
                "Poke a column of plain values");
  }
  if (row >= state.rows(column.table)) {
    throw Error(ErrorKind::usage, std::format("{} has no row {} at step {}", name, row, step),
                state.rows(column.table) == 0
                    ? "The table is empty then: choose another step or table"
                    : std::format("Choose a row below {}", state.rows(column.table)));
  }
  const Type type = state.schema()[column].type;
  const std::uint64_t sum = read_cell(state, column, row) + static_cast<std::uint64_t>(delta);
  return sum & (type == Type::boolean ? 1 : get_cell_mask(type));
}

}  // namespace mka
