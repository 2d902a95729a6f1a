#pragma once

#include <array>
#include <cstdint>
#include <mka/catalog.hpp>
#include <mka/detail/diff/worker.hpp>
#include <mka/diff/audit.hpp>
#include <mka/diff/desync.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/replay/verify.hpp>
#include <optional>
#include <string>

namespace mka {

/// The arguments for `find_cause`.
struct CauseSearch {
  SourcePtr recording;
  Launcher launcher;
  AuditOptions options = {};
};

struct BisectOptions {
  WorldOptions world = {};
  /// The number of steps after the divergence through which to track its propagation.
  std::uint64_t propagation_steps = 0;
  ProgressCallback on_progress = {};
  /// If set, `find_cause` runs on the divergent step of a recording.
  std::optional<CauseSearch> cause = {};
};

/// Replays the complete steps of `recording`, and compares the first divergent one with its stored
/// diagnostics and the next keyframe. If no step diverges, it checks whether a new game starts
/// differently, and then whether a keyframe shows an untracked write; a corrupt keyframe throws.
/// Returns std::nullopt if it finds no difference.
std::optional<Desync> bisect(const Recording& recording, const Catalog& catalog,
                             const BisectOptions& options = {});

/// Returns the report of `ticket`. If this program can replay the ticket's recording, a note says
/// which peer the replay agrees with. If the replay diverges from the recording, `options.cause`
/// configures the search for the cause.
Desync bisect(const Ticket& ticket, const Catalog& catalog, const BisectOptions& options = {});

struct SideComparison {
  std::array<std::string, 2> builds;
  std::optional<Desync> desync = {};
  /// The step at which each side first differed from the recording, if that is no later than the
  /// step at which the sides diverged.
  std::array<std::optional<std::uint64_t>, 2> first_mismatch_steps = {};
};

/// Replays `recording` in two worker processes, "a" and "b", and finds the routine in which they
/// diverge. If they agree on all steps of a new game, their start states are compared too. Throws
/// an error that names a worker that fails, crashes or hangs. The calling program requires no game
/// code.
SideComparison bisect_sides(const SourcePtr& recording, const std::array<Launcher, 2>& launchers,
                            const WorkerOptions& workers = {}, const BisectOptions& options = {});

}  // namespace mka
