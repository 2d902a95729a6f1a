#pragma once

#include <array>
#include <mka/detail/state/call_counts.hpp>
#include <mka/diff/desync.hpp>

namespace mka::diff {

/// Sets `desync.calls` from each run's calls in the divergent step. Call it after the attribution,
/// which decides whether the calls before the step can matter.
void compare_call_profiles(const std::array<CallProfile, 2>& profiles, Desync& desync);

}  // namespace mka::diff
