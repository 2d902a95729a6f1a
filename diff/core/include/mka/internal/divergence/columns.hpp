#pragma once

#include <array>
#include <cstdint>
#include <mka/detail/replay/step_digest.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/diff/desync.hpp>
#include <mka/diff/state_diff.hpp>
#include <span>
#include <string>
#include <vector>

// Finds the differing columns, chunks and cells from the digests of two states.

namespace mka::diff {

inline constexpr std::size_t max_cells_per_column = 8;

enum class ChunkHashes : std::uint8_t { full, tags };

std::vector<DifferingColumn> find_differing_columns(const Schema& schema, const Digest& a,
                                                    const Digest& b, ChunkHashes hashes);

/// Sets the columns and row counts of `desync` from the digests `a` and `b`.
void compare_digests(const Schema& schema, const Digest& a, const Digest& b, ChunkHashes hashes,
                     Desync& desync);

/// Sets the row range in `state` of each differing chunk of a keyed table.
void set_keyed_chunk_rows(const StateView& state, Desync& desync);

/// Sets the cells of `columns`, which are in schema order, from `found`, the diff of `states`.
void set_differing_cells(std::array<const StateView*, 2> states, const StateDiff& found,
                         std::span<DifferingColumn> columns);

/// Adds a note for each table whose rows are in another order in `found`.
void add_row_order_notes(const Schema& schema, const StateDiff& found, Desync& desync);

/// Like `compare_digests`, but also sets the cells. Reads only the differing chunks. Both `states`
/// must have the same schema.
void compare_states(std::array<const StateView*, 2> states, const Digest& a, const Digest& b,
                    Desync& desync);

CellValue make_cell_value(const StateView& state, ColumnRef column, std::uint64_t raw);
/// Formats `cells`, the leading cells of a row of `table`, as in "owner 3v1, key 7".
std::string format_leading_cells(const StateView& state, std::size_t table,
                                 std::span<const std::uint64_t> cells);

}  // namespace mka::diff
