#pragma once

namespace mka::cli {

/// Returns whether this process has only the calling thread, or true if the count is unknown.
bool is_single_threaded();

}  // namespace mka::cli
