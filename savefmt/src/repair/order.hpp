#pragma once

#include <cstddef>
#include <mka/state/snapshot.hpp>
#include <vector>

namespace mka::repair {

/// Sorts the indices `rows` into the order of `table`, if it is a keyed or grouped dynamic table.
/// Ties are ordered by index.
void sort_rows(const Snapshot& state, std::size_t table, std::vector<std::size_t>& rows);

/// Deletes the rows of `table` that are set in `removed`, and sorts the rest with `sort_rows`.
void restore_order(Snapshot& state, std::size_t table, const std::vector<bool>& removed = {});

}  // namespace mka::repair
