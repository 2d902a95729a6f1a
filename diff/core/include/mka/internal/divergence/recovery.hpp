#pragma once

#include <array>
#include <mka/diff/desync.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <vector>

#include <mka/internal/divergence/buckets.hpp>
#include <mka/internal/divergence/logged_cells.hpp>

// Recovers recorded values from the buckets of <mka/internal/state/sketch.hpp> when several cells
// differ. A bucket's parity delta is applied to each of its rows until the result has the bucket's
// recorded hash, which proves the row. If the recovered cells give the column its recorded hash, no
// other cell differs.

namespace mka::diff {

/// Both functions set the cells of the differing columns of `table` in `desync`. `world` must have
/// just replayed the step.
void recover_dense_cells(const Simulation& world, const Digest& recorded,
                         StepDigestPair step_digests, std::size_t table, Desync& desync);
void recover_keyed_rows(const Simulation& world, const Digest& recorded,
                        StepDigestPair step_digests, std::size_t table, Desync& desync);

/// The run whose cells are known, which the following comments call the replayed one.
struct HashedState {
  const StateView& view;
  const Digest& digest;
};

/// For a table that has one row more in one run: returns the rows of the longer `column` whose
/// removal gives the shorter one. They are adjacent and have equal cells. Returns std::nullopt if
/// the columns differ in any other way.
std::optional<RowRange> find_shifting_rows(const HashedState& known, const Digest& recorded,
                                           const DifferingColumn& column);
/// Returns the replayed cells of `column` without `row` if the recorded table is shorter, and
/// otherwise with the cell that the parities imply inserted at `row`.
std::vector<std::uint64_t> shift_replayed_cells(const HashedState& known, const Digest& recorded,
                                                ColumnRef column, std::size_t row);
/// Returns all recorded cells of `column`, if they are close enough to `guess`, which has one for
/// each recorded row, to be recovered.
std::optional<std::vector<std::uint64_t>> recover_entire_column(const HashedState& known,
                                                                const Digest& recorded,
                                                                StepDigestPair step_digests,
                                                                const DifferingColumn& column,
                                                                std::vector<std::uint64_t> guess);

/// Recovers entire columns of an attached game, so that their rows are matched as in a diff of two
/// states. Replaces the cells of `desync` that differ only because rows are at other indices.
/// `known` is the state of `known_run`. `logged` has some columns of the other run, or is null.
void align_recovered_rows(const StateView& known, std::size_t known_run, const LoggedRun* logged,
                          std::array<const Digest*, 2> digests, StepDigestPair step_digests,
                          Desync& desync);

}  // namespace mka::diff
