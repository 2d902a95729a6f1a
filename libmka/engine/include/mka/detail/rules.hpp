#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/calendar.hpp>
#include <mka/definition.hpp>
#include <mka/detail/state/command.hpp>
#include <mka/detail/state/identity.hpp>
#include <mka/state/schema.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The untyped description of a game. Games build it through <mka/game.hpp>.

namespace mka {

struct Call;

/// How a routine accesses state. Each comment gives the meaning of the `table` and `name` of an
/// `AccessRequirement`.
enum class AccessKind : std::uint8_t {
  read,         ///< table, column
  read_own,     ///< table, column: only the batch's rows, or those that `own_groups` gives
  write,        ///< table, column: every row of the batch
  write_some,   ///< table, column: some rows of the batch
  write_any,    ///< table, column: any row
  index,        ///< table, column
  entities,     ///< table
  groups,       ///< table, column: its key
  own_groups,   ///< table, column: its key. Only the groups of the batch's rows.
  archive,      ///< table, and a column or none for its ids
  create,       ///< table, column: one that gets an initial value
  destroy,      ///< table
  read_keyed,   ///< table: a variable or relation
  write_keyed,  ///< table: a variable or relation
  set_timer,    ///< table: a timer's
  read_text,
  write_text,
  send,     ///< name: a message
  reduce,   ///< name: a message
  emit,     ///< name: an event
  issue,    ///< name: a command
  random,   ///< name: the stream
  context,  ///< Declares no requirement.
};

/// The routines for which an `AccessKind` is allowed.
enum class Permission : std::uint8_t { any, writer, unbatched_writer, batched_system, system, bot };

struct AccessTraits {
  AccessKind value;
  Permission permission;
  bool requires_routine;  ///< Valid only during the invocation of a routine.
};

// clang-format off
inline constexpr auto access_traits = std::to_array<AccessTraits>({
  // value                    permission                    requires_routine
    {AccessKind::read,        Permission::any,              false},
    {AccessKind::read_own,    Permission::batched_system,   false},
    {AccessKind::write,       Permission::batched_system,   false},
    {AccessKind::write_some,  Permission::batched_system,   false},
    {AccessKind::write_any,   Permission::unbatched_writer, false},
    {AccessKind::index,       Permission::any,              false},
    {AccessKind::entities,    Permission::any,              false},
    {AccessKind::groups,      Permission::any,              false},
    {AccessKind::own_groups,  Permission::batched_system,   false},
    {AccessKind::archive,     Permission::any,              false},
    {AccessKind::create,      Permission::unbatched_writer, false},
    {AccessKind::destroy,     Permission::writer,           false},
    {AccessKind::read_keyed,  Permission::any,              false},
    {AccessKind::write_keyed, Permission::writer,           false},
    {AccessKind::set_timer,   Permission::unbatched_writer, false},
    {AccessKind::read_text,   Permission::any,              false},
    {AccessKind::write_text,  Permission::unbatched_writer, false},
    {AccessKind::send,        Permission::system,           false},
    {AccessKind::reduce,      Permission::system,           false},
    {AccessKind::emit,        Permission::writer,           false},
    {AccessKind::issue,       Permission::bot,              false},
    {AccessKind::random,      Permission::any,              true},
    {AccessKind::context,     Permission::any,              true},
});
// clang-format on

/// `access` must be an enumerator.
constexpr const AccessTraits& get_traits(AccessKind access) {
  return access_traits[static_cast<std::size_t>(access)];
}

/// Returns whether a routine with `role` may declare `access`. `is_batched` is true for a system
/// with rows, which runs on several threads.
constexpr bool is_access_allowed(Role role, bool is_batched, AccessKind access) {
  const Permission permission = get_traits(access).permission;
  if (permission == Permission::batched_system) return is_batched;
  if (permission == Permission::system) return role == Role::system;
  if (permission == Permission::bot) return role == Role::bot;
  return permission == Permission::any ||
         (get_traits(role).can_write && (permission == Permission::writer || !is_batched));
}

/// One access that a routine declares.
struct AccessRequirement {
  AccessKind access = AccessKind::context;
  std::string table = {};
  std::string name = {};
  std::optional<Type> type = {};  ///< Checked against the column's, if given.
  std::size_t record_bytes = 0;   ///< The size of a message or event.
  bool is_array = false;          ///< `name` is an array, and all its columns are accessed.
};

/// A function of the game, with its access requirements.
struct Routine {
  std::string name;
  Role role = Role::system;
  std::vector<AccessRequirement> requirements = {};
  std::function<void(Call&)> run = {};

  std::string table = {};  ///< A system's table; empty if it runs once.
  Every every = Every::step;
  std::size_t batch_rows = 0;  ///< 0 lets the engine choose from the row count.
  Point point = Point::step_start;
  RecordInfo record = {};             ///< The record type that a handler receives.
  std::size_t record_bytes = 0;       ///< Its size in memory, for a message or event.
  bool is_reduction_handler = false;  ///< It receives all partial totals in one call.
  std::string mod = {};               ///< The mod that added it, if any.
  std::string source = {};            ///< "FILE:LINE" of its declaration, if that is known.
  /// For a command handler: creates the per-world storage that is passed as
  /// `Call::handler_storage`.
  std::shared_ptr<void> (*make_handler_storage)() = nullptr;
};

struct Plan {
  std::vector<AccessSet> access_sets;            ///< One for each routine.
  std::vector<std::vector<std::size_t>> stages;  ///< Systems, as indices of routines.
};

/// A validated and scheduled game, with its settings and mods applied. It is immutable.
struct Rules final : Definition {
  std::vector<Routine> routines;  ///< In the order of `routine_infos`.
  Plan plan;

  bool can_load() const override { return true; }
  std::unique_ptr<Simulation> create(std::uint64_t seed,
                                     const WorldOptions& options) const override;
  std::unique_ptr<Simulation> load(const StateView& state,
                                   const WorldOptions& options) const override;
};

/// Returns the name of the event that reports a deletion from the dynamic table `table`.
std::string get_deletion_event_name(std::string_view table);

}  // namespace mka
