#pragma once

#include <cstddef>

#include "debug/traced_run.hpp"

namespace mka::diff {

/// Returns the writes that `run` made to the row of its cell `cell_index`, wherever that row was.
CellHistory create_cell_history(const TracedRun& run, std::size_t cell_index);

/// Sets in `request` the identity and destinations that the cell had in `run`. Returns whether a
/// run with that request can observe writes that `run` could not.
bool update_cell_request(const TracedRun& run, std::size_t cell_index, CellRequest& request);

}  // namespace mka::diff
