#include <algorithm>
#include <bit>
#include <cstdint>
#include <fstream>
#include <locale>
#include <mka/detail/platform/compiler.hpp>
#include <mka/internal/cores.hpp>
#include <mka/internal/game_code.hpp>
#include <string>
#include <thread>

#ifdef MKA_LINUX
#include <sched.h>
#elif defined(_WIN32)
#include <windows.h>
#endif

namespace mka::detail {
namespace {

namespace fs = std::filesystem;

unsigned count_affinity_cores() {
#ifdef MKA_LINUX
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0)
    return static_cast<unsigned>(CPU_COUNT(&cores));
#elif defined(_WIN32)
  DWORD_PTR process_mask = 0;
  DWORD_PTR system_mask = 0;
  // A mask covers only 64 cores, so an unrestricted one does not give the core count.
  if (GetProcessAffinityMask(GetCurrentProcess(), &process_mask, &system_mask) != 0 &&
      process_mask != system_mask) {
    return static_cast<unsigned>(std::popcount(process_mask));
  }
#endif
  return std::thread::hardware_concurrency();
}

std::ifstream open_text_file(const fs::path& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

/// Returns the CPU quota of `group` in cores. cgroup v2 stores "QUOTA PERIOD" in one file, and v1
/// has a file for each. A quota of "max" or -1 means no limit.
std::optional<unsigned> read_cgroup_quota(const fs::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(open_text_file(group / "cpu.max") >> quota >> period)) {
    open_text_file(group / "cpu.cfs_quota_us") >> quota;
    open_text_file(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>((quota - 1) / period + 1);
}

}  // namespace

std::optional<unsigned> read_cpu_quota(const fs::path& root) {
  std::optional<unsigned> min_quota;
  std::ifstream groups = open_text_file(root / "proc/self/cgroup");
  // Each line is "NUMBER:CONTROLLERS:/GROUP". Version 2 names no controllers.
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // The limits of ancestor groups apply too. A container may see its own group as the root.
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      if (const auto quota = read_cgroup_quota(mount / path))
        min_quota = std::min(*quota, min_quota.value_or(*quota));
      if (path.empty()) break;
    }
  }
  return min_quota;
}

unsigned count_usable_cores() {
  const GameCode scope(false);
  static const std::optional<unsigned> quota = read_cpu_quota();
  const unsigned cores = std::max(count_affinity_cores(), 1U);
  return std::min(cores, quota.value_or(cores));
}

}  // namespace mka::detail
