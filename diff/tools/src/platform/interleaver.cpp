#include "platform/interleaver.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <mka/detail/state/digest.hpp>
#include <thread>

#include <mka/internal/platform/features.hpp>

#ifdef MKA_SINGLE_STEPS
#include <ucontext.h>

#include <csignal>
#endif

namespace mka::diff {
namespace {

constexpr std::chrono::microseconds poll_interval{50};
// The stopped batch may hold a lock that other threads require, so it resumes after this many polls
// without progress.
constexpr int max_idle_polls = 500;
constexpr unsigned max_stops = 4;
constexpr unsigned first_stop_instructions = 32;
constexpr unsigned max_burst_stops = 8;
constexpr unsigned burst_gap_instructions = 3;

thread_local Interleaver* volatile stepped_by = nullptr;
thread_local volatile unsigned instructions_left = 0;

#ifdef MKA_SINGLE_STEPS
constexpr greg_t trap_flag = 0x100;

/// While the trap flag is set, this is called after each instruction.
void on_trap(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the register holds an address.
  const auto* next = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
  // A system call might block this signal, or pass the flag on to a new thread.
  const bool enters_kernel = next[0] == 0x0f && next[1] == 0x05;
  instructions_left = instructions_left - 1;
  if (stepped_by != nullptr && instructions_left > 0 && !enters_kernel) return;
  const int error = errno;
  instructions_left = stepped_by == nullptr ? 0 : stepped_by->handle_stop(enters_kernel);
  if (instructions_left == 0) registers[REG_EFL] &= ~trap_flag;
  errno = error;
}

void install_trap_handler() {
  struct sigaction action = {};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
}

void start_stepping() {
  // The 128 bytes under the stack pointer may be in use.
  asm volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
               :
               : "i"(trap_flag)
               : "memory", "cc");
}
#else
void install_trap_handler() {}
void start_stepping() {}
#endif

}  // namespace

bool Interleaver::is_available() {
#ifdef MKA_SINGLE_STEPS
  return true;
#else
  return false;
#endif
}

void Interleaver::enable(std::uint64_t seed) {
  is_enabled_ = is_available();
  seed_ = seed;
  install_trap_handler();
}

void Interleaver::disable() {
  is_enabled_ = false;
  state_ = State::idle;
}

void Interleaver::begin_dispatch(std::span<const std::size_t> systems, std::size_t batches) {
  batches_left_ = batches;
  state_ = State::idle;
  if (!is_enabled_ || batches < 2 || systems.empty()) return;
  const std::uint64_t random_bits = hash_key(std::array<std::uint64_t, 2>{seed_, systems[0]});
  target_routine_ = systems[static_cast<std::size_t>((random_bits >> 32) % systems.size())];
  // Routines and builds vary widely in the length of their prologue, so the instruction count
  // quadruples from one stop to the next. With few batches, the seed selects how many early stops
  // to skip. The last stop is slow to reach, so only every other step has it.
  const auto skipped = batches > max_stops ? 0U : static_cast<unsigned>(seed_ % 3);
  stops_left_ = max_stops - skipped - static_cast<unsigned>(seed_ % 2);
  instructions_ =
      (first_stop_instructions + static_cast<unsigned>(random_bits % first_stop_instructions))
      << (2 * skipped);
  // A race window may be only a few instructions of a loop. So if there are enough batches, each
  // stop is followed by a burst of further stops. Otherwise every other step has a single burst.
  const std::size_t spare = (batches - 1) / systems.size();
  if (seed_ % 2 == 1 && spare > max_stops && spare < std::size_t{stops_left_} * max_burst_stops) {
    stops_left_ = 1;
    instructions_ <<= seed_ % 4 == 1 ? 2 : 4;
  }
  burst_ = static_cast<unsigned>(std::clamp<std::size_t>(spare / stops_left_, 1, max_burst_stops));
  burst_left_ = burst_;
  has_several_systems_ = systems.size() > 1;
  may_pass_ = false;
  state_ = State::armed;
}

void Interleaver::enter_routine(std::size_t routine) {
  if (state_ == State::idle || routine != target_routine_) return;
  State expected = State::armed;
  if (state_.compare_exchange_strong(expected, State::stepping)) {
    instructions_left = instructions_;
    stepped_by = this;
    start_stepping();
    return;
  }
  // Single-stepping is slow, so other threads wait here, or they would finish before the first
  // stop.
  while (state_ == State::stepping && !may_pass_.exchange(false))
    std::this_thread::sleep_for(poll_interval);
}

void Interleaver::leave_routine() {
  if (stepped_by != nullptr) {
    stepped_by = nullptr;
    state_ = State::idle;
  } else if (state_ == State::stepping) {
    ++finished_call_count_;
  }
}

/// Polls until `done` returns true. Returns false if no other batch remains, or if none makes
/// progress.
template <class Done>
bool Interleaver::wait_until(const Done& done) const {
  std::size_t left = batches_left_;
  for (int poll_count = 0; left > 1 && poll_count < max_idle_polls; ++poll_count) {
    if (done()) return true;
    std::this_thread::sleep_for(poll_interval);
    if (const std::size_t now = batches_left_; now != left) {
      left = now;
      poll_count = 0;
    }
  }
  return false;
}

unsigned Interleaver::handle_stop(bool is_final) {
  const unsigned ended = finished_call_count_;
  may_pass_ = true;
  const bool passed = wait_until([&] { return !may_pass_ && finished_call_count_ != ended; });
  if (passed && !is_final) {
    if (--burst_left_ > 0) return burst_gap_instructions;
    burst_left_ = burst_;
    if (--stops_left_ > 0) return instructions_ *= 4;
  }
  leave_routine();
  if (has_several_systems_) wait_until([] { return false; });
  return 0;
}

}  // namespace mka::diff
