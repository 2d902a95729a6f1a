// The hooks of the `clock` trial. Game code reads clocks that are ahead of the real ones. A
// deadline that it computes from them is as far ahead, so each wait for an absolute time gets it
// shifted back.

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <mka/internal/platform/features.hpp>
#include "platform/libc_hooks.hpp"

#ifdef MKA_READS_OWN_ELF
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/types.h>

#include <ctime>

#include "platform/hook_templates.hpp"
#endif

namespace mka::diff {
namespace {

std::atomic<bool> clocks_shifted = false;
std::atomic<std::int64_t> date_shift = 0;

}  // namespace

void shift_clocks(std::int64_t date_seconds) {
  date_shift = date_seconds;
  clocks_shifted = true;
}

#ifdef MKA_READS_OWN_ELF

namespace {

std::atomic<std::int64_t> seconds_gained = 0;

/// Returns the offset in seconds of `clock` for this thread.
std::int64_t get_clock_shift(clockid_t clock) {
  if (!GameCode::is_running() || !clocks_shifted) return 0;
  const bool is_wall_clock =
      clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
  return seconds_gained + (is_wall_clock ? date_shift.load() : 0);
}

std::int64_t advance_clock_shift(clockid_t clock) {
  if (GameCode::is_running() && clocks_shifted) ++seconds_gained;
  return get_clock_shift(clock);
}

int hook_clock_gettime(clockid_t clock, timespec* now) {
  const int result = log_and_call<AuditHint::Kind::clock, "clock_gettime", int>(clock, now);
  if (result == 0) shift_clock_reading(clock, *now);
  return result;
}

int hook_timespec_get(timespec* now, int base) {
  const int result = log_and_call<AuditHint::Kind::clock, "timespec_get", int>(now, base);
  if (result != 0) now->tv_sec += advance_clock_shift(CLOCK_REALTIME);
  return result;
}

int hook_gettimeofday(timeval* now, void* zone) {
  const int result = log_and_call<AuditHint::Kind::clock, "gettimeofday", int>(now, zone);
  if (result == 0 && now != nullptr) now->tv_sec += advance_clock_shift(CLOCK_REALTIME);
  return result;
}

time_t hook_time(time_t* out) {
  const time_t now = log_and_call<AuditHint::Kind::clock, "time", time_t>(out) +
                     advance_clock_shift(CLOCK_REALTIME);
  if (out != nullptr) *out = now;
  return now;
}

clock_t hook_clock() {
  return log_and_call<AuditHint::Kind::clock, "clock", clock_t>() +
         advance_clock_shift(CLOCK_PROCESS_CPUTIME_ID) * CLOCKS_PER_SEC;
}

/// Hooks functions whose last argument is a deadline, after `Arguments`.
template <class Result, class... Arguments>
struct TimedWaits {
  template <FunctionName name>
  static Result wait_until(Arguments... arguments, const timespec* deadline) {
    timespec storage{};
    return call_original<name, Result>(arguments..., unshift_deadline(deadline, storage));
  }

  template <FunctionName... names>
  static void add_hooks(std::vector<Redirection>& hooks) {
    (hooks.push_back(make_redirection<names>(&wait_until<names>)), ...);
  }
};

int hook_clock_nanosleep(clockid_t clock, int flags, const timespec* end, timespec* remaining) {
  timespec storage{};
  if ((flags & TIMER_ABSTIME) != 0) end = unshift_deadline(end, storage);
  return call_original<"clock_nanosleep", int>(clock, flags, end, remaining);
}

template <FunctionName name, class TimerHandle>
int hook_settime(TimerHandle timer, int flags, const itimerspec* setting, itimerspec* previous) {
  static_assert(static_cast<int>(TFD_TIMER_ABSTIME) == TIMER_ABSTIME);
  itimerspec real{};
  if ((flags & TIMER_ABSTIME) != 0 && setting != nullptr) {
    real.it_interval = setting->it_interval;
    unshift_deadline(&setting->it_value, real.it_value);
    setting = &real;
  }
  return call_original<name, int>(timer, flags, setting, previous);
}

}  // namespace

void shift_clock_reading(clockid_t clock, timespec& now) {
  now.tv_sec += advance_clock_shift(clock);
}

const timespec* unshift_deadline(const timespec* deadline, timespec& storage) {
  if (deadline == nullptr) return nullptr;
  // The clock of a condition variable or timer is unknown here, but only a wall-clock time is this
  // large.
  constexpr time_t min_date_seconds = 1'000'000'000;
  const clockid_t clock = deadline->tv_sec >= min_date_seconds ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  storage = *deadline;
  // A negative deadline is invalid, and one of zero disarms a timer.
  if (storage.tv_sec > 0)
    storage.tv_sec = std::max<time_t>(storage.tv_sec - get_clock_shift(clock), 1);
  return &storage;
}

void add_clock_hooks(std::vector<Redirection>& hooks) {
  hooks.insert(hooks.end(),
               {make_redirection<"clock_gettime">(hook_clock_gettime),
                make_redirection<"timespec_get">(hook_timespec_get),
                make_redirection<"gettimeofday">(hook_gettimeofday),
                make_redirection<"time">(hook_time), make_redirection<"clock">(hook_clock),
                make_redirection<"clock_nanosleep">(hook_clock_nanosleep),
                make_redirection<"timer_settime">(hook_settime<"timer_settime", timer_t>),
                make_redirection<"timerfd_settime">(hook_settime<"timerfd_settime", int>)});
  TimedWaits<int, void*>::add_hooks<"sem_timedwait", "pthread_mutex_timedlock", "mtx_timedlock",
                                    "pthread_rwlock_timedrdlock", "pthread_rwlock_timedwrlock">(
      hooks);
  TimedWaits<int, void*, clockid_t>::add_hooks<"sem_clockwait", "pthread_mutex_clocklock",
                                               "pthread_rwlock_clockrdlock",
                                               "pthread_rwlock_clockwrlock">(hooks);
  TimedWaits<int, void*, void*>::add_hooks<"pthread_cond_timedwait", "cnd_timedwait",
                                           "pthread_timedjoin_np">(hooks);
  TimedWaits<int, void*, void*, clockid_t>::add_hooks<"pthread_cond_clockwait",
                                                      "pthread_clockjoin_np">(hooks);
  TimedWaits<int, int, const char*, std::size_t, unsigned>::add_hooks<"mq_timedsend">(hooks);
  TimedWaits<ssize_t, int, char*, std::size_t, unsigned*>::add_hooks<"mq_timedreceive">(hooks);
}

#endif

}  // namespace mka::diff
