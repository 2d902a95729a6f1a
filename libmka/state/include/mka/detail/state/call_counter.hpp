#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mka/detail/state/call_counts.hpp>
#include <source_location>
#include <type_traits>

namespace mka {

namespace detail {

/// The number of enabled `CallCounter`s in this process. The macros of mka.h read it as an `int`.
extern std::atomic<int> enabled_call_counter_count;

/// Adds a call to this thread's counts. The addresses `file` and `function` identify their texts.
void add_call(const char* file, const char* function, std::uint32_t line,
              std::uint64_t value) noexcept;
/// Implements `mka_count_call`. `cache` avoids a shared library's slow access to its thread-locals.
void add_cached_call(void** cache, std::uint64_t value, const char* file, const char* function,
                     std::uint32_t line) noexcept;

/// Returns the bits of `value` that are hashed, which do not depend on the width of its type.
template <class Value>
std::uint64_t get_call_value_bits(Value value) {
  static_assert(std::is_arithmetic_v<Value> || std::is_enum_v<Value>,
                "count_call takes numbers and enums: pass an id instead of a pointer or a struct");
  if constexpr (std::is_floating_point_v<Value>) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

}  // namespace detail

/// Counts a call from `caller`, and hashes its `values`, which are numbers or enums. Give the
/// counted function a last parameter with the default `std::source_location::current()`, and pass
/// that. It may be called on any thread, and does nothing unless a game is recorded or compared.
template <class... Values>
void count_call(const std::source_location& caller, Values... values) noexcept {
  if (detail::enabled_call_counter_count.load(std::memory_order_relaxed) == 0) return;
  std::uint64_t bits = 0;
  ((bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15 + detail::get_call_value_bits(values)), ...);
  detail::add_call(caller.file_name(), caller.function_name(), caller.line(), bits);
}

/// Attributes the calls of `count_call` to the steps of one simulation.
///
/// Each thread only ever adds to its own totals, and a step's calls are the growth of all threads'
/// totals during it. While another thread has a game of its own, a worker thread may be working
/// for either game, so only the thread that runs the step is counted.
class CallCounter {
 public:
  CallCounter();
  ~CallCounter();
  CallCounter(const CallCounter&) = delete;
  CallCounter& operator=(const CallCounter&) = delete;

  /// Counts calls until all copies of the result, and of each earlier one, are destroyed.
  [[nodiscard]] std::shared_ptr<const void> enable();
  /// Declares that the game's code runs between the simulation's steps, each of which ends a tick.
  void set_watched();
  bool is_watched() const;

  /// Calls `invoke(step_call)`, which runs one step, and collects its calls.
  void run_step(void (*invoke)(void*), void* step_call);
  /// For a watched game: the calls since its last step came before the tick, and not in it.
  void mark_tick_start();
  /// Discards the calls since the last step, as they belong to a state that has been replaced.
  void discard_pending_calls();

  /// Returns the calls of the last step. It has every site of the process, called or not.
  const CallProfile& get_profile() const;
  /// Stores the calls of the last step in `calls`, without `new_sites`.
  void get_step_calls(StepCalls& calls) const;
  /// Returns the site `id`, or null unless exactly one known site has it.
  const CallSite* find_site(std::uint32_t id) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace mka
