#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/replay/recording.hpp>

#include "log/log_writer.hpp"

namespace mka {

/// Appends `recording` from the keyframe with the index `first_keyframe` up to the state `to`, with
/// its step digests and keyframes. `log` must be empty or have reached that keyframe's step. If
/// `is_replacement`, the keyframe replaces the log's state at that step.
void append_recording(const Recording& recording, std::size_t first_keyframe, std::uint64_t to,
                      bool is_replacement, LogWriter& log, Workers& workers);

/// Appends the incomplete last step of `recording`, if it has one.
void append_unfinished_step(const Recording& recording, LogWriter& log);

}  // namespace mka
