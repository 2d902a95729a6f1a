#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <future>
#include <mutex>
#include <semaphore>
#include <thread>
#include <vector>

#include "games.hpp"

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#include <ctime>
#endif

namespace hosted {
namespace {

constexpr std::chrono::milliseconds wait_duration{4};

void call_standard_waits() {
  std::promise<void> promise;
  const std::future<void> future = promise.get_future();
  (void)future.wait_for(wait_duration);
  (void)future.wait_until(std::chrono::system_clock::now() + wait_duration);
  std::binary_semaphore semaphore{0};
  (void)semaphore.try_acquire_for(wait_duration);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable().wait_for(lock, wait_duration);
}

#ifdef __linux__

/// An audit shifts no clock on a thread that the game starts.
std::chrono::steady_clock::time_point read_real_clock() {
  return std::async(std::launch::async, [] { return std::chrono::steady_clock::now(); }).get();
}

/// Returns 1 if `wait` returns well before the deadline on `clock` that it is given, or else 0.
int count_early_return(clockid_t clock, const std::function<void(const timespec*)>& wait) {
  const auto start = read_real_clock();
  timespec deadline{};
  clock_gettime(clock, &deadline);
  const auto nanoseconds = deadline.tv_nsec + std::chrono::nanoseconds(wait_duration).count();
  deadline = {deadline.tv_sec + nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  wait(&deadline);
  return read_real_clock() - start < wait_duration / 2 ? 1 : 0;
}

/// Locks that another thread holds for the lifetime of the object.
struct HeldLocks {
  HeldLocks() {
    mtx_init(&c_mutex, mtx_timed);
    holder = std::jthread([this] {
      pthread_mutex_lock(&mutex);
      pthread_rwlock_wrlock(&rwlock);
      mtx_lock(&c_mutex);
      locked.release();
      released.acquire();
    });
    locked.acquire();
  }
  ~HeldLocks() { released.release(); }

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  mtx_t c_mutex = {};
  std::binary_semaphore locked{0};
  std::binary_semaphore released{0};
  std::jthread holder;
};

void wait_for_condition(clockid_t clock, const timespec* deadline) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, clock);
  pthread_cond_t condition;
  pthread_cond_init(&condition, &attributes);
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  while (pthread_cond_timedwait(&condition, &mutex, deadline) == 0) continue;
  pthread_mutex_unlock(&mutex);
}

void wait_for_timer(clockid_t clock, const timespec* deadline) {
  const int timer = timerfd_create(clock, 0);
  const itimerspec setting{{}, *deadline};
  timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, nullptr);
  std::uint64_t expiration_count = 0;
  [[maybe_unused]] const auto size = read(timer, &expiration_count, sizeof expiration_count);
  close(timer);
}

int count_early_posix_waits() {
  HeldLocks held;
  const pthread_t thread = held.holder.native_handle();
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  int early_count = 0;
  const auto check_realtime_wait = [&](auto function, auto... arguments) {
    early_count += count_early_return(CLOCK_REALTIME,
                                      [&](const timespec* end) { function(arguments..., end); });
  };
  check_realtime_wait(sem_timedwait, &semaphore);
  check_realtime_wait(pthread_mutex_timedlock, &held.mutex);
  check_realtime_wait(pthread_rwlock_timedrdlock, &held.rwlock);
  check_realtime_wait(pthread_rwlock_timedwrlock, &held.rwlock);
  check_realtime_wait(mtx_timedlock, &held.c_mutex);
  check_realtime_wait(pthread_timedjoin_np, thread, nullptr);
  for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
    const auto check = [&](auto function, auto... arguments) {
      early_count += count_early_return(
          clock, [&](const timespec* end) { function(arguments..., clock, end); });
    };
    check(sem_clockwait, &semaphore);
    check(pthread_mutex_clocklock, &held.mutex);
    check(pthread_rwlock_clockrdlock, &held.rwlock);
    check(pthread_rwlock_clockwrlock, &held.rwlock);
    check(pthread_clockjoin_np, thread, nullptr);
    check(wait_for_condition);
    check(wait_for_timer);
    check([](clockid_t id, const timespec* end) {
      clock_nanosleep(id, TIMER_ABSTIME, end, nullptr);
    });
  }
  return early_count;
}

int count_allowed_cpus(std::int64_t call) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  if (call == 0) sched_getaffinity(0, sizeof mask, &mask);
  if (call == 1) pthread_getaffinity_np(pthread_self(), sizeof mask, &mask);
  if (call == 2) syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

#else

int count_early_posix_waits() { return 0; }
int count_allowed_cpus(std::int64_t /*call*/) { return 0; }

#endif

}  // namespace

void define_timed_waits(mka::Attach<Total>& game) {
  game.start(create_initial_total);
  game.step([](Total& total) {
    call_standard_waits();
    total.value += count_early_posix_waits();
  });
}

void define_affinity(mka::Attach<Total>& game) {
  const std::int64_t call = game.setting("call", 0, 0, 2, "which function reads the mask");
  game.start(create_initial_total);
  game.step([call](Total& total) { total.value = count_allowed_cpus(call); });
}

void define_large_input(mka::Attach<Total>& game) {
  game.start(create_initial_total);
  game.step([](Total& /*total*/) {});
  game.input("packet", [](Total& total, std::span<const std::byte> packet) {
    total.value += std::ssize(packet);
  });
  game.bot("sender", [](const Total& /*total*/, mka::BotOrders& orders) {
    orders.send(0, "packet", std::vector<std::byte>(60'000));
  });
}

}  // namespace hosted
