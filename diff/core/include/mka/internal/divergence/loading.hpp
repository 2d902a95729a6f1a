#pragma once

#include <mka/catalog.hpp>
#include <mka/diff/desync.hpp>
#include <mka/replay/recording.hpp>
#include <mka/simulation.hpp>
#include <optional>

namespace mka::diff {

/// Returns the source of a change during loading. It names the load hook if `routines` has exactly
/// one.
DivergenceSource make_loading_source(const std::vector<RoutineInfo>& routines);

/// Returns the desync between the stored start of `recording` and `world`, attributed to `source`.
Desync compare_with_start(const Recording& recording, const Simulation& world,
                          const DivergenceSource& source);

/// Loads the start of `recording`, and returns the cells that load hooks change. Returns
/// std::nullopt if they change none, or if the game cannot load that state.
std::optional<Desync> find_change_by_loading(const Recording& recording, const Catalog& catalog);

}  // namespace mka::diff
