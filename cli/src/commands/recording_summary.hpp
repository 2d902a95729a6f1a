#pragma once

#include <mka/replay/repair.hpp>
#include <optional>

#include "frame/output.hpp"

// The implementation of `info` and `salvage` for recordings.

namespace mka::cli {

/// Prints the steps, keyframes and segments of `recording`. Returns the first error in any segment.
std::optional<Error> print_recording(const Recording& recording, Output& out);
int recover_recording(const SourcePtr& source, const Path& output, Workers& workers, Output& out);

}  // namespace mka::cli
