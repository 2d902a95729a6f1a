#pragma once

#include <array>
#include <cstddef>
#include <mka/internal/diff/debug.hpp>
#include <vector>

namespace mka::diff {

/// Returns a number for the *site* of each write of two runs. Writes have equal numbers if the same
/// chain of calls made them, even if its lines have moved between the builds. Lines that cannot be
/// told apart across the builds share a number.
std::array<std::vector<std::size_t>, 2> number_write_sites(const CellHistory& a,
                                                           const CellHistory& b);

}  // namespace mka::diff
