#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/internal/diff/debug.hpp>
#include <optional>
#include <string>
#include <vector>

// One run of a program, with watchpoints on some cells during one step.

namespace mka::diff {

/// After this many hits, a run continues without watchpoints.
inline constexpr std::size_t max_watchpoint_hits = 50'000;

struct RunPlan {
  DebuggedProgram program;
  TraceRequest request = {};
  bool randomizes_addresses = false;
};

/// A write to the current location of a cell, or to its next destination.
struct CellHit {
  std::size_t hit = 0;  ///< An index into `TracedRun::hits`.
  bool is_at_destination = false;
  CellLocation location = {};
  std::string bytes = {};
  /// The memory of the row's id at the current location, and at the destination.
  std::array<std::string, 2> key_bytes = {};
};

struct WatchpointHit {
  std::uint64_t action = 0;
  std::uint64_t stop = 0;  ///< The index of the last call of the stop function.
  std::vector<std::size_t> watchpoints = {};
  std::vector<StackFrame> stack = {};
};

struct TracedRun {
  struct Cell {
    std::vector<CellHit> hits = {};
    bool is_watched = true;  ///< False if the other cells left too few watchpoints for it.
    /// The value of each of the contents in `hits`.
    std::map<std::string, TracedValue> values = {};
  };

  RunPlan plan;
  TraceResult result = {};
  std::vector<WatchpointHit> hits = {};
  std::vector<Cell> cells = {};
  BuildInfo build = {};
  std::optional<Error> debugger_failure = {};  ///< If set, there are no hits.
};

/// Restores `bytes` at `address` after the hit with index `hit`.
struct OmittedWrite {
  std::size_t hit = 0;
  std::uint64_t address = 0;
  std::string bytes;
};

TracedRun trace_run(const WriteSearch& search, const RunPlan& plan,
                    const std::optional<OmittedWrite>& omitted = {});
/// Returns how often the game of `plan`, which rewinds, starts the step.
std::uint64_t count_step_passes(const WriteSearch& search, RunPlan plan);
/// Repeats `run`, and stops an interactive debugger at its hit with index `hit`.
void stop_at_hit(const WriteSearch& search, const TracedRun& run, std::size_t hit);

}  // namespace mka::diff
