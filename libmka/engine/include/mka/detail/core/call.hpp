#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/core/keyed.hpp>
#include <mka/detail/core/outbox.hpp>
#include <mka/detail/rules.hpp>
#include <mka/state/view.hpp>
#include <span>
#include <string>

namespace mka {

/// The simulation time and seed that a routine runs with.
struct StepContext {
  std::uint64_t step = 0;  ///< The number of steps already run.
  std::uint64_t seed = 0;
  Date date;
  /// The days that this invocation covers: the system's period, or the step's length if longer.
  std::int32_t days = 0;
  std::uint32_t player = 0;  ///< In a command handler, the player who issued the command.
};

/// The inputs and outputs of one invocation of a routine.
struct Call {
  /// One pointer for each access requirement of the routine: `ColumnCells` for a column that is
  /// read, written, created or archived; `TableRows` for entities, groups and destroy; `SortedRows`
  /// for an index or an archive's ids; null for a random stream; otherwise a `KeyedTable`,
  /// `TextPool` or `Channel`.
  void* const* bindings = nullptr;
  StepContext now;

  const std::uint64_t* ids = nullptr;    ///< The id column of the system's table, if dynamic.
  std::span<const RowRange> row_ranges;  ///< The rows that a system processes.
  std::span<const std::byte> records;    ///< Messages or events, unaligned.
  const Fields* fields = nullptr;        ///< A timer's fields, or a command's first eight.
  const Command* command = nullptr;
  void* handler_storage = nullptr;  ///< See `Routine::make_handler_storage`.

  core::Outbox* outbox = nullptr;  ///< Receives messages and events.
  /// Non-null during parallel execution, when effects are deferred through `outbox`.
  core::Channel* effects = nullptr;

  std::uint64_t draw_count = 0;
  bool has_passed = true;  ///< The command was accepted, or the invariant is satisfied.
  std::string* failure_detail = nullptr;  ///< Receives a violated invariant's message.
};

namespace core {

/// An accessor's constructor argument: the call, and the accessor's slice of `Call::bindings`.
struct AccessorBinding {
  Call* call = nullptr;  ///< Null outside a routine.
  void* const* targets = nullptr;

  template <class Target>
  Target& at(std::size_t index) const {
    return *static_cast<Target*>(targets[index]);
  }
};

/// A write to state that is shared between rows, which can be deferred to the end of a stage.
struct Effect {
  enum class Kind : std::uint8_t {
    destroy,
    put,
    add,
    erase,
    erase_all,
    // The remaining kinds apply to lists. For a list, `key.second` is an index from the front, also
    // in `put` and `erase`.
    append,
    remove,
    insert,
    pop_front,
    pop_back,
    assign_item,  ///< Sets the item, or appends it if the index equals the size.
    end_assign,   ///< Removes the items from the index on.
  };

  Kind kind = Kind::destroy;
  void* target = nullptr;  ///< A `TableRows` for `destroy`, otherwise a `KeyedTable`.
  Key key;
  std::uint64_t value = 0;
};

void apply_effect(const Effect& effect);

/// Applies `effect` immediately, or defers it to the end of the stage if one is running.
inline void submit_effect(const Call& call, const Effect& effect) {
  if (call.effects == nullptr) return apply_effect(effect);
  call.outbox->post(*call.effects, effect);
}

/// Schedules a timer with `fields` for `due`. Returns its id: the due step in the high 32 bits and
/// the sequence number in the low 32.
std::uint64_t set_timer(KeyedTable& timers, Date due, const Fields& fields);
bool cancel_timer(KeyedTable& timers, std::uint64_t timer);

/// Queues and returns a command from `player` for the next step. The caller sets its fields.
Command& issue_command(Channel& channel, std::uint32_t player);

}  // namespace core
}  // namespace mka
