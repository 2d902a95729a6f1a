#pragma once

#include <functional>
#include <mka/detail/state/write_log.hpp>
#include <mka/diff/desync.hpp>
#include <mka/simulation.hpp>
#include <vector>

#include <mka/internal/divergence/buckets.hpp>

// Attribution from recorded step digests, for games whose routines declare no access sets.

namespace mka::diff {

/// Returns the routines that may have run in a recorded invocation. The list is empty if they are
/// unknown.
using WriterResolver = std::function<std::vector<RoutineLabel>(const StepDigest::Writer&)>;

/// Sets the divergence source, the external write or the candidates of `desync`, and moves the
/// origin to the front of its columns.
void attribute_attached_step(const Schema& schema, StepDigestPair step_digests,
                             const WriterResolver& resolve_writer, Desync& desync);

/// Like the overload above, but resolves writers among the routines of `world`. `log` is that
/// world's write log of the step: a copy, unless `world` has just replayed the step as the second
/// run.
void attribute_attached_step(const Simulation& world, const WriteLog& log,
                             StepDigestPair step_digests, Desync& desync);

}  // namespace mka::diff
