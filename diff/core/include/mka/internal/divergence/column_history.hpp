#pragma once

#include <array>
#include <cstddef>
#include <mka/detail/state/write_log.hpp>
#include <mka/diff/desync.hpp>
#include <optional>
#include <string>
#include <vector>

// Attribution by column. A column's writer is the invocation before which the column was equal in
// both runs, and after which it was never equal again. A difference that disappears within the step
// is therefore attributed to no routine.

namespace mka::diff {

/// One run's step, as a sequence of invocations and the columns that each changed.
struct StepHistory {
  /// The routines that may have run in each invocation. Empty if they are unknown.
  std::vector<std::vector<RoutineLabel>> invocations = {};
  ColumnChanges changes = {};
  /// If the run was traced, one action per invocation, with its draw count at index 0. Otherwise
  /// empty.
  std::vector<DivergenceSource> actions = {};
};

/// Sorts the columns of `desync` by the invocation from which each differs, and sets the divergence
/// source, the external write or the candidates of the first column. Returns the index of that
/// invocation, if both runs made the same invocations up to it.
std::optional<std::size_t> attribute_columns(const Schema& schema,
                                             const std::array<StepHistory, 2>& histories,
                                             Desync& desync);

/// Sets `routines` as the candidates of `desync`. A single routine becomes the divergence source
/// instead, unless `may_be_external_write` is set.
void set_writers(const std::vector<RoutineLabel>& routines, bool may_be_external_write,
                 Desync& desync);

}  // namespace mka::diff
