#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mka/detail/exit_guard.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/simulation.hpp>
#include <string>

namespace mka {

struct WatchOptions {
  /// The path of the recording. The environment variable `MKA_RECORD` overrides it.
  Path record = {};
  /// Steps between keyframes. `MKA_KEYFRAMES` overrides it.
  std::uint64_t keyframe_interval = 3'600;
  std::uint64_t seed = 0;  ///< Only displayed and included in the fingerprint.
  std::string build = {};  ///< The game's own version.
  /// Receives the failure that ends the watching, at most once. It must not throw. If it is empty,
  /// or the failure happens during `exit`, the failure is printed on standard error instead.
  std::function<void(const Error& error)> on_error = {};
  std::uint32_t history_budget = default_history_budget;  ///< As in `RecorderOptions`.
};

/// Follows a game that runs its own loop: records its ticks, and reports them to `compare_programs`
/// if that started this program. If neither is requested, it does nothing.
///
/// It never stops the game. A failure is reported once and ends the watching; it leaves the
/// recording unfinished and fails the comparison. `exit` on any thread finishes the recording. In a
/// child of `fork` the watcher is inactive.
class TickWatcher {
 public:
  struct Game {
    /// Starts with the state before the first tick. Its `step` captures the state after a tick.
    std::unique_ptr<Simulation> simulation;
    /// Sets the `observer` that receives the parts of the next tick. It may be null.
    std::function<void(StepObserver* observer)> set_part_observer;
    /// Captures the state of `tick`, which the game has restored.
    std::function<void(std::uint64_t tick)> accept_restore;
  };
  /// The end of each part must be passed to this as `work`.
  using PartWrapper = std::function<void(const std::function<void()>& work)>;

  /// `attach_game` is called only if the game is to be recorded or compared.
  TickWatcher(const WatchOptions& options, const std::function<Game(PartWrapper)>& attach_game);
  /// Finishes the recording, unless an exception is propagating.
  ~TickWatcher();
  TickWatcher(const TickWatcher&) = delete;
  TickWatcher& operator=(const TickWatcher&) = delete;

  void tick() {
    if (state_) process_tick();
  }
  void set_max_rewind(std::uint64_t tick_count);
  void rewind_to(std::uint64_t tick);
  void finish();

 private:
  class State;

  /// Calls `work` with the state, unless the watching has ended, and reports its failure.
  template <class Work>
  void run_on_state(const Work& work);
  void process_tick();

  std::shared_ptr<State> state_;
  detail::ExitGuard guard_;
  unsigned fork_generation_ = 0;
};

}  // namespace mka
