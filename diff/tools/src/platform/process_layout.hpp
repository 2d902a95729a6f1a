#pragma once

#include <cstdint>
#include <mka/internal/diff/debug.hpp>

namespace mka::diff {

/// Starts a process whose addresses are the same in every run, if the system allows that.
detail::Process start_with_fixed_addresses(const detail::ProcessOptions& options);

/// Returns what the system reveals of the code of the running process `process_id`.
BuildInfo read_build_info(std::uint64_t process_id);

}  // namespace mka::diff
