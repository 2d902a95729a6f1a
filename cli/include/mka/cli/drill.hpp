#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/diff/report.hpp>
#include <mka/replay/verify.hpp>
#include <string>

// Fault injection for a game's own program, with the syntax of `mka run --poke`.

namespace mka::cli {

/// An injected fault: after `step`, `delta` is added to the raw value in `row` of `column`.
struct Poke {
  std::uint64_t step = 0;
  ColumnRef column;
  std::size_t row = 0;
  std::int64_t delta = 0;
};

/// Parses `text` as STEP:TABLE.COLUMN:ROW:DELTA. Throws `ErrorKind::usage` if it is malformed, if
/// the step is outside `step_range`, or if the cell is not a fingerprinted value in `world`.
Poke parse_poke(const std::string& text, const Simulation& world, StepRange step_range);

}  // namespace mka::cli
