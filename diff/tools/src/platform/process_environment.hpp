#pragma once

#include <cstdint>

#include "worker/protocol.hpp"

// The changes that trials make to their process. None may affect a deterministic game.

namespace mka::diff {

/// Fills free heap blocks and the stack with a byte, and shuffles the free lists. `seed` determines
/// the byte and the order. Returns the byte.
std::uint8_t perturb_memory(std::uint64_t seed);
/// Fills the stack memory that the caller's next call will use with `byte`.
void fill_next_frames(std::uint8_t byte);

/// Switches to a locale with a decimal comma, and to the time zone UTC+13:45. Returns false if the
/// locale applies only to C++ streams.
bool switch_locale();

/// Returns the environment variables that the trials in `options` require in a worker process.
Launcher::Environment make_trial_environment(const ReplayOptions& options);
/// Returns whether this process was started with the variables that `trial` requires.
bool has_environment_for(Trial trial);
/// Returns whether libm selects its code by processor features here, and whether that can be
/// disabled.
bool has_libm_cpu_dispatch();

}  // namespace mka::diff
