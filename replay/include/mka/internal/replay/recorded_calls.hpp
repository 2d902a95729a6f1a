#pragma once

#include <cstdint>
#include <mka/detail/state/call_counts.hpp>
#include <mka/replay/recording.hpp>

namespace mka {

/// Returns the calls of `step` in `recording`, with the steps after the state `from` as their
/// history. It reads all steps up to `step`, since any of them may name a site.
CallProfile read_call_profile(const Recording& recording, std::uint64_t from, std::uint64_t step);

}  // namespace mka
