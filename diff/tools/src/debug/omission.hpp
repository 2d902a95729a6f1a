#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mka/internal/diff/debug.hpp>
#include <optional>

namespace mka::diff {

/// Runs the step again without the write with the given index, and returns the cell's final value.
using OmissionExperiment = std::function<std::optional<std::uint64_t>(std::size_t write_index)>;

/// Returns the index of the only write of `history` whose omission gives `recorded_value`. Returns
/// nothing if there is no such write, or if the cell may be a random generator.
std::optional<std::size_t> find_omitted_write(const CellHistory& history, const CellTrace& cell,
                                              std::uint64_t recorded_value,
                                              const OmissionExperiment& run_without_write);

}  // namespace mka::diff
