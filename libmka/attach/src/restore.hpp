#pragma once

#include <mka/internal/state/unset_cells.hpp>
#include <set>

#include "attached_definition.hpp"
#include "restore_plan.hpp"

namespace mka::attached {

/// The running game that a load or a restore writes to.
struct RestoreTarget {
  const AttachedDefinition& definition;
  void* game;
  Mirror& mirror;                       ///< It needs a capture afterwards.
  std::set<ColumnRef>& rebuild_inputs;  ///< Receives each column that a rebuild function reads.
};

/// Writes all of `state`, which must be valid and have the game's schema, to `target`. Cells in
/// `unset` retain their initial values, except that pointers become null. Throws
/// `ErrorKind::incompatible` if the structs cannot hold the state.
void load_state(const RestoreTarget& target, const StateView& state, const UnsetCells& unset = {});

/// Like `load_state`, but writes only the differences that `plan` has for `state`.
void apply_plan(const RestoreTarget& target, const KeptState& state, RestorePlan plan);

}  // namespace mka::attached
