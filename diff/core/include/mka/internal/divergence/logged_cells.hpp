#pragma once

#include <array>
#include <cstddef>
#include <mka/internal/divergence/column_history.hpp>
#include <mka/internal/replay/recorded_history.hpp>
#include <vector>

// Finds every differing cell, and its writer, from two runs' change logs.

namespace mka::diff {

/// Limits the memory of a report. `DifferingColumn::cell_count` counts the others too.
inline constexpr std::size_t max_logged_cells_per_column = 100'000;

/// One run just after the divergent step.
struct LoggedRun {
  const StateView* state = nullptr;
  std::vector<ColumnRef> missing_columns = {};  ///< Those that `state` lacks, in order.
  /// The step's log, if it has one and both runs began the step in equal states.
  const StepChanges* changes = nullptr;
  StepHistory history = {};  ///< Names the positions of `changes`.
};

/// Returns the routines that `writer`, an invocation in `step` of `recording`, may represent.
std::vector<RoutineLabel> resolve_recorded_writer(const Recording& recording,
                                                  const RecordedStep& step,
                                                  const WriterNames& names,
                                                  const StepDigest::Writer& writer);
/// Returns the invocations and column changes in the digest of `step`.
StepHistory make_recorded_history(const Recording& recording, const RecordedStep& step,
                                  const WriterNames& names);

/// Makes the hashes in `recorded`, a copy of the digest of `state`, equal to those in `other` for
/// the columns whose hash is unknown, so that no comparison names them. Returns those columns.
std::vector<ColumnRef> mask_unknown_hashes(const LoggedState& state, const Digest& other,
                                           Digest& recorded);

/// Sets the cells of each column of `desync` for which `runs` prove them all.
void set_logged_cells(const std::array<LoggedRun, 2>& runs, Desync& desync);
/// Adds a note on the columns of `desync` that a run lacks, and whose cells are still unknown.
void note_unlogged_columns(const std::array<LoggedRun, 2>& runs, Desync& desync);
/// Sets the writer of each cell of `desync` for which the logs of `runs` prove one.
void set_cell_writers(const std::array<LoggedRun, 2>& runs, Desync& desync);

/// Return null if `capture` has no entry for `table` or `column`.
const ChangeLog::Splice* find_splice(const ChangeLog::Capture& capture, std::size_t table);
const ChangeLog::Batch* find_batch(const ChangeLog::Capture& capture, ColumnRef column);

}  // namespace mka::diff
