#pragma once

#include <cstdint>

namespace mka {

/// Returns a hash of the linker's build id of the executable or library that contains `address`,
/// or 0 if it has none.
std::uint64_t hash_build_id(const void* address);

}  // namespace mka
