#include "platform/libc_hooks.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include <mka/internal/platform/features.hpp>
#include "platform/imports.hpp"

#ifdef MKA_READS_OWN_ELF
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "platform/hook_templates.hpp"
#endif

namespace mka::diff {
namespace {

using Kind = AuditHint::Kind;

std::atomic<bool> cores_changed = false;

/// Fixed in size, since a hook may run inside the allocator.
struct CallLog {
  struct Call {
    Kind kind;
    const char* function;
    std::array<char, 48> argument;
  };
  std::array<Call, 16> calls;
  std::size_t count;
  bool has_allocated;
};
thread_local CallLog logged_calls{};

#ifdef MKA_READS_OWN_ELF

}  // namespace

void log_libc_call(Kind kind, const char* function, std::string_view argument) {
  if (!GameCode::is_running() || logged_calls.count == logged_calls.calls.size()) return;
  argument = argument.substr(0, sizeof(CallLog::Call::argument) - 1);
  for (const CallLog::Call& call : std::span(logged_calls.calls).first(logged_calls.count)) {
    if (call.function == function && argument == call.argument.data()) return;
  }
  CallLog::Call& call = logged_calls.calls[logged_calls.count++] = {kind, function, {}};
  std::ranges::copy(argument, call.argument.begin());
}

namespace {

long get_reported_core_count(long real) {
  if (!GameCode::is_running() || !cores_changed) return real;
  return real == 3 ? 5 : 3;
}

template <FunctionName name>
int hook_get_nprocs() {
  return static_cast<int>(get_reported_core_count(log_and_call<Kind::cores, name, int>()));
}

long hook_sysconf(int name) {
  if (name != _SC_NPROCESSORS_ONLN && name != _SC_NPROCESSORS_CONF)
    return call_original<"sysconf", long>(name);
  return get_reported_core_count(log_and_call<Kind::cores, "sysconf", long>(name));
}

/// Adds or removes CPUs until `mask`, of `size` bytes, has as many as `get_reported_core_count`
/// gives.
void resize_affinity_mask(std::size_t size, cpu_set_t* mask) {
  const long count = get_reported_core_count(CPU_COUNT_S(size, mask));
  for (std::size_t cpu = 8 * size; CPU_COUNT_S(size, mask) > count;) {
    --cpu;
    CPU_CLR_S(cpu, size, mask);
  }
  for (std::size_t cpu = 0; CPU_COUNT_S(size, mask) < count && cpu < 8 * size; ++cpu) {
    CPU_SET_S(cpu, size, mask);
  }
}

template <FunctionName name, class Target>
int hook_getaffinity(Target target, std::size_t size, cpu_set_t* mask) {
  const int result = log_and_call<Kind::cores, name, int>(target, size, mask);
  if (result == 0) resize_affinity_mask(size, mask);
  return result;
}

bool has_futex_deadline(long number, long operation) {
#ifdef SYS_futex_waitv
  if (number == SYS_futex_waitv) return true;
#endif
  constexpr int lock_pi2 = 13;  // FUTEX_LOCK_PI2, which headers before Linux 5.14 lack.
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return number == SYS_futex && (command == FUTEX_WAIT_BITSET || command == FUTEX_WAIT_REQUEUE_PI ||
                                 command == FUTEX_LOCK_PI || command == lock_pi2);
}

/// The standard library's futures and semaphores wait through `syscall`. It is variadic, but both
/// supported ABIs pass integers and pointers as they do for these parameters.
long hook_syscall(long number, long first, void* second, void* third, const timespec* fourth,
                  long fifth, long sixth) {
  timespec deadline{};
  const auto second_number = reinterpret_cast<long>(second);
  if (has_futex_deadline(number, second_number)) fourth = unshift_deadline(fourth, deadline);
  const long result =
      call_original<"syscall", long>(number, first, second, third, fourth, fifth, sixth);
  if (number == SYS_clock_gettime && result == 0) {
    log_libc_call(Kind::clock, "syscall", "SYS_clock_gettime");
    shift_clock_reading(static_cast<clockid_t>(first), *static_cast<timespec*>(second));
  } else if (number == SYS_sched_getaffinity && result > 0) {
    log_libc_call(Kind::cores, "syscall", "SYS_sched_getaffinity");
    resize_affinity_mask(static_cast<std::size_t>(result), static_cast<cpu_set_t*>(third));
  }
  return result;
}

template <FunctionName name>
char* hook_getenv(const char* variable) {
  if (!std::string_view(variable).starts_with("MKA_"))
    log_libc_call(Kind::environment, name.text.data(), variable);
  return call_original<name, char*>(variable);
}

void* hook_malloc(std::size_t size) {
  if (GameCode::is_running()) logged_calls.has_allocated = true;
  return call_original<"malloc", void*>(size);
}

template <Kind kind, class Signature>
struct CallLogger;

template <Kind kind, class Result, class... Arguments>
struct CallLogger<kind, Result(Arguments...)> {
  template <FunctionName... names>
  static void add_hooks(std::vector<Redirection>& all) {
    (all.push_back(make_redirection<names>(&log_and_call<kind, names, Result, Arguments...>)), ...);
  }
};

std::vector<Redirection> list_hooks() {
  std::vector<Redirection> all{
      make_redirection<"get_nprocs">(hook_get_nprocs<"get_nprocs">),
      make_redirection<"get_nprocs_conf">(hook_get_nprocs<"get_nprocs_conf">),
      make_redirection<"sysconf">(hook_sysconf),
      make_redirection<"getenv">(hook_getenv<"getenv">),
      make_redirection<"secure_getenv">(hook_getenv<"secure_getenv">),
      make_redirection<"sched_getaffinity">(hook_getaffinity<"sched_getaffinity", pid_t>),
      make_redirection<"pthread_getaffinity_np">(
          hook_getaffinity<"pthread_getaffinity_np", pthread_t>),
      make_redirection<"syscall">(hook_syscall),
      make_redirection<"malloc">(hook_malloc)};
  add_clock_hooks(all);
  // Square roots, remainders and rounding are exact everywhere, and so are left out.
  CallLogger<Kind::maths, double(double)>::add_hooks<
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "exp2", "expm1",
      "log", "log2", "log10", "log1p", "cbrt", "erf">(all);
  CallLogger<Kind::maths, float(float)>::add_hooks<
      "sinf", "cosf", "tanf", "asinf", "acosf", "atanf", "sinhf", "coshf", "tanhf", "expf", "exp2f",
      "expm1f", "logf", "log2f", "log10f", "log1pf", "cbrtf", "erff">(all);
  CallLogger<Kind::maths, double(double, double)>::add_hooks<"pow", "atan2", "hypot">(all);
  CallLogger<Kind::maths, float(float, float)>::add_hooks<"powf", "atan2f", "hypotf">(all);
  CallLogger<Kind::maths, void(double, double*, double*)>::add_hooks<"sincos">(all);
  CallLogger<Kind::maths, void(float, float*, float*)>::add_hooks<"sincosf">(all);
  CallLogger<Kind::generator, int()>::add_hooks<"rand">(all);
  CallLogger<Kind::generator, long()>::add_hooks<"random", "lrand48">(all);
  CallLogger<Kind::generator, double()>::add_hooks<"drand48">(all);
  return all;
}

#else

std::vector<Redirection> list_hooks() { return {}; }

#endif

}  // namespace

bool hook_libc() { return redirect_imports(list_hooks()); }

LibcCalls drain_libc_calls() {
  LibcCalls drained{.calls = {}, .has_allocated = std::exchange(logged_calls.has_allocated, false)};
  for (const CallLog::Call& call :
       std::span(logged_calls.calls).first(std::exchange(logged_calls.count, 0))) {
    const std::string argument = call.argument.data();
    drained.calls.push_back(
        {call.kind, call.function + (argument.empty() ? "" : "(" + argument + ")")});
  }
  return drained;
}

void change_core_count() { cores_changed = true; }

}  // namespace mka::diff
