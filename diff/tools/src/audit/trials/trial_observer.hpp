#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mka/simulation.hpp>
#include <optional>
#include <vector>

#include "platform/interleaver.hpp"
#include "worker/protocol.hpp"

namespace mka::diff {

/// The observer of every game that a trial run creates.
class TrialObserver final : public StepObserver {
 public:
  struct SetupEntry {
    std::size_t routine = 0;
    std::uint64_t fingerprint = 0;
  };

  /// `options` must outlive it. `on_action` receives the calls of `on_action_end`.
  TrialObserver(const ReplayOptions& options, std::function<void(const Action&)> on_action);

  Interleaver interleaver;
  bool excludes_routines = false;  ///< Whether `excluded_routines` currently applies.
  std::vector<SetupEntry> setup_log;
  /// The byte that fills the stack before each routine, to expose uninitialized variables.
  std::optional<std::uint8_t> stack_byte;

  /// Returns the routine that threw. If several did, returns the one with the lowest index.
  std::optional<std::size_t> find_failed_routine() const;
  void clear_failure() { failed_routine_ = no_routine; }

 private:
  static constexpr std::size_t no_routine = SIZE_MAX;

  void on_action_end(const Action& action) override { on_action_(action); }
  void run_routine(std::size_t routine, void (*invoke)(void*), void* routine_call) override;
  void on_routine_failure(std::size_t routine) override;
  void on_dispatch(std::span<const std::size_t> systems, std::size_t batch_count) override {
    interleaver.begin_dispatch(systems, batch_count);
  }
  void on_batch_end() override { interleaver.end_batch(); }
  void on_setup_end(std::size_t routine, const StateView& state) override;

  const ReplayOptions& options_;
  std::function<void(const Action&)> on_action_;
  std::atomic<std::size_t> failed_routine_ = no_routine;
};

}  // namespace mka::diff
