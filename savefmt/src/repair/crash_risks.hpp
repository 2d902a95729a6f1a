#pragma once

#include "repair/recovery_state.hpp"

// A game with its own engine relies on invariants that no schema states: that a pointer is set, or
// that a tag matches its object. A recovered state can pass validation and still violate them.

namespace mka::repair {

/// Restores each missing `kind` of a variant, and `has` of an optional, from an intact nonzero cell
/// of the member that it selects.
void restore_selectors(RecoveryState& recovery);

/// Fills `crash_risks` and `unverified_losses` from the notes of `result`.
void classify_losses(SalvageResult& result);

}  // namespace mka::repair
