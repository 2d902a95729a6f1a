#pragma once

#include <cstdint>
#include <functional>
#include <mka/definition.hpp>
#include <mka/diff/audit.hpp>
#include <mka/replay/verify.hpp>
#include <string>

namespace mka {

struct ShrinkResult {
  /// A recording that reproduced the same failure. After a crash it is unfinished.
  SourcePtr recording;
  /// "breaks the invariant 'solvent'", "crashes with signal 11", "fails the trial 'reload'"
  std::string failure_signature;
  std::uint64_t attempt_count = 0;
};

struct ShrinkOptions {
  WorldOptions world = {};
  AuditOptions audit = {};
  ProgressCallback on_progress = {};  ///< Counts attempts.
};

/// Minimizes the failing `recording`. Drops commands until each remaining one is required, shortens
/// their lists and text, closes the gaps between them, ends at the failure, and starts as late as
/// possible while retaining all of them. Throws `ErrorKind::usage` if `recording` does not fail.
ShrinkResult shrink(const SourcePtr& recording, const Launcher& launcher, const Catalog& catalog,
                    const ShrinkOptions& options = {});

}  // namespace mka
