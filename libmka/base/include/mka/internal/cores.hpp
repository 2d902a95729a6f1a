#pragma once

#include <filesystem>
#include <optional>

namespace mka::detail {

/// Returns the number of cores in this thread's affinity mask, limited by the cgroup CPU quota.
unsigned count_usable_cores();

/// Returns this process's cgroup CPU quota in cores, rounded up, or nothing if it has none. `root`
/// is the directory that contains `proc` and `sys`.
std::optional<unsigned> read_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace mka::detail
