#pragma once

#include <cstdint>

namespace mka::diff {

std::uint64_t get_process_id();
/// Lets the process `process_id` and its descendants attach a debugger to this process, where the
/// system would otherwise allow only its ancestors.
void allow_tracer(std::uint64_t process_id);

}  // namespace mka::diff
