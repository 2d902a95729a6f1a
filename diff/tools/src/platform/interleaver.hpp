#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mka::diff {

/// Forces the thread interleaving that exposes a race. One batch is single-stepped, and stopped at
/// a few instructions of its routine. At each stop, another worker thread runs that routine once,
/// so the result does not depend on free cores. After the last stop all threads run freely, to
/// expose later races. If several systems are dispatched together, the other threads first finish
/// all remaining batches.
class Interleaver {
 public:
  /// Returns whether this build can use the processor's single-step flag.
  static bool is_available();

  /// Interleaves later dispatches, with stops that `seed` determines.
  void enable(std::uint64_t seed);
  void disable();

  // See `StepObserver`.
  void begin_dispatch(std::span<const std::size_t> systems, std::size_t batches);
  void enter_routine(std::size_t routine);
  void leave_routine();
  void end_batch() { --batches_left_; }

  /// Called by the signal handler on the single-stepped thread. Returns the number of instructions
  /// to the next stop, or 0 if there is none.
  unsigned handle_stop(bool is_final);

 private:
  enum class State : std::uint8_t { idle, armed, stepping };

  template <class Done>
  bool wait_until(const Done& done) const;

  bool is_enabled_ = false;
  bool has_several_systems_ = false;
  std::uint64_t seed_ = 0;
  std::size_t target_routine_ = 0;
  unsigned instructions_ = 0;
  unsigned stops_left_ = 0;
  unsigned burst_ = 1;
  unsigned burst_left_ = 1;
  std::atomic<bool> may_pass_ = false;  ///< One other run of the routine may begin.
  std::atomic<unsigned> finished_call_count_ = 0;
  std::atomic<State> state_ = State::idle;
  std::atomic<std::size_t> batches_left_ = 0;
};

}  // namespace mka::diff
