#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/internal/state/change_log.hpp>
#include <span>
#include <vector>

namespace mka::attached {

/// For each row of a table without keys: a number that is unique in this process, and that the row
/// retains while its address is in every capture. An address alone would also match a later object
/// that reuses it. The numbers are not state.
using ObjectNumbers = std::shared_ptr<const std::vector<std::uint64_t>>;

/// Returns the numbers of `row_count` rows, whose `runs` continue the rows of `previous`, unless
/// that is null.
ObjectNumbers update_object_numbers(const ObjectNumbers& previous, std::span<const RowRun> runs,
                                    std::size_t row_count);

/// Returns `runs` without the out-of-order runs at both ends, if most rows are in order. In a list,
/// such a row is more likely a new object that has reused an address within one step.
std::span<const RowRun> trim_displaced_runs(std::span<const RowRun> runs);

}  // namespace mka::attached
