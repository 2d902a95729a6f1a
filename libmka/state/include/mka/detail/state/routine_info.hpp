#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

enum class Every : std::uint8_t { step, day, week, month, year };

/// The points at which hooks run. Pending events are handled at each point, before its hooks.
enum class Point : std::uint8_t {
  step_start,
  after_commands,
  after_timers,
  after_systems,
  step_end,  ///< After creations, deletions and regrouping, before the fingerprint.
  load,      ///< After a state is loaded. Modifying state here breaks determinism.
};

/// The kind of a routine. Bots, queries and invariants are read-only.
enum class Role : std::uint8_t {
  start,
  command,
  timer,
  system,
  message,
  event,
  hook,
  bot,
  query,
  invariant,
  part,  ///< A named section of a step, in a game that has its own engine.
};

struct RoleTraits {
  Role value;
  std::string_view name;  ///< Recordings and desync tickets store it.
  bool can_write;
  bool runs_in_step;  ///< Load hooks are the exception.
};

// clang-format off
inline constexpr auto role_traits = std::to_array<RoleTraits>({
  // value            name         write  step
    {Role::start,     "start",     true,  false},
    {Role::command,   "command",   true,  true},
    {Role::timer,     "timer",     true,  true},
    {Role::system,    "system",    true,  true},
    {Role::message,   "message",   true,  true},
    {Role::event,     "event",     true,  true},
    {Role::hook,      "hook",      true,  true},
    {Role::bot,       "bot",       false, false},
    {Role::query,     "query",     false, false},
    {Role::invariant, "invariant", false, false},
    {Role::part,      "part",      true,  true},
});
// clang-format on

/// `role` must be an enumerator.
constexpr const RoleTraits& get_traits(Role role) {
  return role_traits[static_cast<std::size_t>(role)];
}

/// The state that a routine and the handlers of its messages can access. Each list is sorted.
struct AccessSet {
  std::vector<ColumnRef> reads;
  std::vector<ColumnRef> writes;
  std::vector<std::size_t> creates_in;  ///< Tables.
  std::vector<std::size_t> destroys_in;
  std::size_t stage = 0;  ///< A system's stage index.
};

/// The description of a routine that tools use.
struct RoutineInfo {
  std::string name;
  Role role = Role::system;
  Every every = Every::step;
  Point point = Point::step_start;
  std::optional<AccessSet> access_set = {};  ///< Empty if it may access any state.
  std::string source = {};                   ///< "FILE:LINE" of its declaration, if that is known.

  bool is_load_hook() const { return role == Role::hook && point == Point::load; }
};

/// Returns "FILE:LINE", without the directories of `file`.
std::string format_source_location(const char* file, unsigned line);

std::string_view get_role_name(Role role);
std::string_view get_frequency_name(Every every);

/// Returns, for each stage, the indices in `routines` of its systems.
std::vector<std::vector<std::size_t>> group_systems_by_stage(
    const std::vector<RoutineInfo>& routines);

}  // namespace mka
