#pragma once

#include <array>
#include <mka/diff/desync.hpp>

#include "compare/column_pairing.hpp"
#include "compare/compared_run.hpp"

namespace mka::diff {

inline constexpr std::array<const char*, 2> side_names{"a", "b"};

/// Analyzes the current states of `runs`, which are the first that differ in the columns of
/// `pairing`. The result names no other column.
Desync analyze_difference(std::array<ComparedRun*, 2> runs, const ColumnPairing& pairing);

}  // namespace mka::diff
