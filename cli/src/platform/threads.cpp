#include "platform/threads.hpp"

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <system_error>
#include <thread>

#ifdef __APPLE__
#include <mach/mach.h>
#endif

namespace mka::cli {
namespace {

/// Returns 0 if the system doesn't report the count.
std::size_t count_process_threads() {
#ifdef __APPLE__
  thread_act_array_t threads = nullptr;
  mach_msg_type_number_t count = 0;
  if (task_threads(mach_task_self(), &threads, &count) != KERN_SUCCESS) return 0;
  for (std::size_t index = 0; index < count; ++index)
    mach_port_deallocate(mach_task_self(), threads[index]);
  vm_deallocate(mach_task_self(), reinterpret_cast<vm_address_t>(threads),
                count * sizeof(thread_act_t));
  return count;
#elif defined(_WIN32)
  return 0;
#else
  std::error_code ignored;
  const std::filesystem::directory_iterator tasks("/proc/self/task", ignored);
  return static_cast<std::size_t>(std::distance(begin(tasks), end(tasks)));
#endif
}

}  // namespace

bool is_single_threaded() {
  // The system still lists a thread briefly after it has been joined.
  constexpr int attempt_count = 20;
  for (int attempt = 0; attempt < attempt_count; ++attempt) {
    if (count_process_threads() <= 1) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace mka::cli
