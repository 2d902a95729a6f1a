#pragma once

#include <mka/detail/state/string_pool.hpp>

#include "repair/recovery_state.hpp"

// Repairs to the tables of a game that has its own engine.

namespace mka::repair {

/// Restores the missing keys of each list of fixed-size arrays. A row's index determines its owner
/// and position, so the rows need not be removed.
void restore_array_keys(RecoveryState& recovery);

/// Returns a pool of the recoverable strings and all strings of `older`, which may be null. Marks
/// each cell whose string is in neither as missing.
StringPool recover_pool(RecoveryState& recovery, const StateView* older);

/// Removes rows with a duplicate key or a missing owner, normalizes booleans, and clears dangling
/// pointers.
void repair_described_tables(RecoveryState& recovery);

/// Stably sorts the rows of each list by the row of their owner.
void group_lists(Snapshot& state);

}  // namespace mka::repair
