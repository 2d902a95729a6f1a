#pragma once

#include <string>

#include "loaded_state.hpp"

namespace mka::view {

/// Returns the histogram of `column` over `rows`. Bins are ranges if there are many distinct
/// numbers or dates, and otherwise single values. Each bin has the filters that select exactly its
/// rows.
Json create_histogram_json(const LoadedState& state, ColumnRef column, const Rows& rows);

/// Formats `number` with 12 significant digits, which hides the rounding error of a sum.
std::string format_rounded(double number);

}  // namespace mka::view
