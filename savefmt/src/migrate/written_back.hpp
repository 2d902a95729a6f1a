#pragma once

#include <mka/internal/state/unset_cells.hpp>
#include <mka/simulation.hpp>

#include "migrate/migrate.hpp"

// A setter or load hook may change a value that is loaded into a game's structs. These checks
// compare the loaded game with its input state.

namespace mka::migrate {

/// Throws unless `game` has each row of `state`, in any order, with the same cells. Cells that are
/// `unset`, and columns that the schema `stored` lacks, are the game's to fill in.
void require_written_back(const StateView& state, const Schema& stored, const UnsetCells& unset,
                          const Simulation& game);

/// Replaces `require_written_back` for a `state` that lost cells in a recovery. The game may
/// compute other cells from those, so this adds a note for each changed column. It throws only if a
/// setter changes a nonzero value.
void check_salvaged_load(const StateView& state, const Schema& stored, const UnsetCells& unset,
                         const Simulation& game, Notes& notes);

/// For a `game` that has the rows of `state` but not its fingerprint: throws unless they differ
/// only in the order of containers that decide their own, and adds a note for each of those.
void require_derived_order(const StateView& state, const Definition& rules, const Simulation& game,
                           Notes& notes);

}  // namespace mka::migrate
