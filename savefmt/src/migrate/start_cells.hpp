#pragma once

#include <functional>
#include <mka/error.hpp>
#include <optional>
#include <set>
#include <string>

#include "migrate/migration_trace.hpp"
#include "migrate/start_tracker.hpp"

namespace mka::migrate {

/// Runs the migration again, on a copy of its input. Returns nothing if that run fails.
using RunProbe = std::function<std::optional<MigrationTrace>(Probe)>;

struct MigrationRun {
  std::string summary;
  MigrationTrace trace;
  /// The tables whose rows the migration declares.
  std::set<std::string> declared_tables;
  RunProbe run_probe;
};

/// Decides which of the start cells that a migration wrote are assigned, and throws if its result
/// depends on a start value that is not known.
///
/// A start value is *stale* if the migration's loops write its column, or if the game no longer has
/// it: the value that was read is not the one that the migration's release had. Probes show what
/// depends on such values. A cell that a loop computes from stale values alone, as it does for the
/// other rows, retains its current start value, which includes that conversion. Any other
/// dependence on one is an error.
void resolve_start_cells(StartTracker& tracker, const MigrationRun& run);

/// Returns the error for a cell of a new column that the migration `summary` used as zero.
Error make_new_column_error(const CellKey& cell, const std::string& summary);

}  // namespace mka::migrate
