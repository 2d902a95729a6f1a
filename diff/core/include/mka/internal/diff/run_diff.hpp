#pragma once

#include <cstddef>
#include <functional>
#include <mka/diff/recording_diff.hpp>
#include <span>
#include <vector>

// A *run* is all that one game recorded under one path: each segment of each file of a series.

namespace mka {

struct RunDiff {
  /// The diff of the first set of recordings that diverge; or else of the first that differ in
  /// length; or else of the first set. `shared_step_count` is the total up to that divergence, or
  /// to the end.
  RecordingDiff diff;
  std::vector<Recording> recordings;  ///< That set, which `diff` refers to: one for each run.
  /// The runs that have a further file where the others end, as indices.
  std::vector<std::size_t> longer_runs = {};
  std::size_t file_number = 1;  ///< The 1-based position of `recordings` in their series.
};

/// Compares runs, each given by its first file. `on_agreement` is called with each recording that
/// was compared without a divergence, and may throw, as for a corrupt one. A later file of a series
/// that is missing is an error, unless the runs diverge before it.
RunDiff diff_runs(std::span<const SourcePtr> first_files,
                  const std::function<void(const Recording& recording)>& on_agreement);

}  // namespace mka
