#pragma once

#include <chrono>
#include <deque>
#include <mka/detail/core/call.hpp>
#include <mka/world.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "step/write_tracker.hpp"
#include "store/store.hpp"

namespace mka::core {

/// The commands that bots have issued. Their data buffers are recycled.
struct IssuedCommands {
  std::vector<Command> commands;
  std::vector<std::vector<std::byte>> spare_data;

  void clear();
};

struct Channel {
  enum class Kind : std::uint8_t { effect, message, reduction, event, command };

  Kind kind = Kind::effect;
  std::string_view name = {};
  std::size_t record_bytes = 0;
  std::vector<std::size_t> handlers = {};      ///< Routine indices.
  std::vector<std::byte> partial_totals = {};  ///< Buffered until all batches are delivered.
  std::uint32_t command_kind = 0;
  bool has_data = false;  ///< Its commands may use `Command::data`.
  IssuedCommands* issued = nullptr;
};

/// Adds the duration of its scope to `total`, unless that is null.
class Stopwatch {
 public:
  explicit Stopwatch(Profile::Time* total) : total_(total) {
    if (total_ != nullptr) *total_ -= get_time();
  }
  ~Stopwatch() {
    if (total_ != nullptr) *total_ += get_time();
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

 private:
  static Profile::Time get_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

  Profile::Time* total_;
};

/// Binds a game's routines to one store, and invokes them.
class Routines {
 public:
  Routines(const Rules& rules, Store& store, const WorldOptions& options);

  Profile profile;
  StepObserver* observer;        ///< That of the current call, or else `WorldOptions::observer`.
  bool reports_actions = false;  ///< `observer` was passed to the current call.
  Phase phase = Phase::commands;
  StepContext now;
  Outbox events;  ///< Queued until the next `Point`.
  IssuedCommands issued;
  WriteTracker write_tracker;

  bool is_profiling() const { return is_profiling_; }
  std::span<const std::size_t> get_routines_by_role(Role role) const {
    return by_role_[static_cast<std::size_t>(role)];
  }
  Channel& get_effect_channel() { return channels_.front(); }
  Channel* find_channel(Role role, std::string_view name);
  std::vector<void*> bind_requirements(const std::vector<AccessRequirement>& requirements);
  void* const* get_bindings(std::size_t routine) const { return bindings_[routine].data(); }

  /// Runs `routine` on any thread. An exception is rethrown with the routine's name and the step.
  void invoke_routine(std::size_t routine, Call& call) const;
  /// Runs `routine` while no other runs, so that its effects apply immediately.
  void run_serially(std::size_t routine, Call& call, std::uint32_t player = 0);
  /// Like `run_serially`, but also records the invocation in the write log and reports it.
  void run_action(std::size_t routine, Call call = {});
  void report_action(Action action) const;

  /// Handles the queued events, and those that they emit. Returns whether there were any.
  bool handle_events();

  /// Rethrows the current exception, nested in an `ErrorKind::game` that names `routine` and the
  /// step. Call it from a catch block.
  [[noreturn]] void rethrow_with_context(std::size_t routine) const;

 private:
  void* bind_requirement(const AccessRequirement& requirement);
  void run_observed(std::size_t routine, Call& call) const;

  const Rules& rules_;
  Store& store_;
  bool is_profiling_;
  std::array<std::vector<std::size_t>, role_traits.size()> by_role_;
  std::deque<Channel> channels_;
  std::vector<std::vector<void*>> bindings_;
  Outbox current_events_;
};

/// Makes `observer`, unless it is null, the observer of `routines` during its lifetime.
class ObserverScope {
 public:
  ObserverScope(Routines& routines, StepObserver* observer)
      : routines_(routines),
        outer_observer_(routines.observer),
        outer_reports_actions_(std::exchange(routines.reports_actions, observer != nullptr)) {
    if (observer != nullptr) routines.observer = observer;
  }
  ~ObserverScope() {
    routines_.observer = outer_observer_;
    routines_.reports_actions = outer_reports_actions_;
  }
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;

 private:
  Routines& routines_;
  StepObserver* outer_observer_;
  bool outer_reports_actions_;
};

/// The maximum number of rounds of cascading events or deletions in one step.
inline constexpr int max_rounds = 10'000;

}  // namespace mka::core
