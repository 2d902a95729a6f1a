#include <mka/internal/process_events.hpp>

#ifdef _WIN32

namespace mka::detail {

unsigned get_fork_generation() { return 0; }
void add_fork_handlers(void (*)(), void (*)(), void (*)()) {}
DeferredSignals::DeferredSignals() = default;
DeferredSignals::~DeferredSignals() = default;
void discard_file_size_signal() {}

}  // namespace mka::detail

#else

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <initializer_list>
#include <new>

namespace mka::detail {
namespace {

sigset_t make_signal_set(std::initializer_list<int> signal_numbers) {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal_number : signal_numbers) sigaddset(&signals, signal_number);
  return signals;
}

}  // namespace

unsigned get_fork_generation() {
  static std::atomic<unsigned> generation = 0;
  [[maybe_unused]] static const bool is_registered = [] {
    add_fork_handlers(nullptr, nullptr, [] { ++generation; });
    return true;
  }();
  return generation;
}

void add_fork_handlers(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) throw std::bad_alloc();
}

DeferredSignals::DeferredSignals() {
  static_assert(sizeof(sigset_t) <= sizeof previous_mask_);
  const sigset_t deferred =
      make_signal_set({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXFSZ});
  sigset_t previous{};
  pthread_sigmask(SIG_BLOCK, &deferred, &previous);
  std::memcpy(previous_mask_.data(), &previous, sizeof previous);
}

DeferredSignals::~DeferredSignals() {
  sigset_t previous{};
  std::memcpy(&previous, previous_mask_.data(), sizeof previous);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void discard_file_size_signal() {
  sigset_t pending{};
  sigpending(&pending);
  if (sigismember(&pending, SIGXFSZ) != 1) return;
  const sigset_t discarded = make_signal_set({SIGXFSZ});
  int signal_number = 0;
  sigwait(&discarded, &signal_number);
}

}  // namespace mka::detail

#endif
