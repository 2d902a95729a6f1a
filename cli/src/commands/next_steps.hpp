#pragma once

#include <mka/diff/recording_diff.hpp>
#include <mka/diff/report.hpp>
#include <vector>

#include "frame/advisor.hpp"
#include "frame/arguments.hpp"

// The `Next` line of each report: the most informative command that `advisor` allows for the file.

namespace mka::cli {

/// For `desync`, which `bisect` found in `recording`, the file REC of `args`.
ReportField suggest_after_bisect(const Arguments& args, const Advisor& advisor,
                                 const Recording& recording, const Desync& desync);
/// For two other builds that both diverge from `recording`, the file REC of `args`.
ReportField suggest_bisect(const Arguments& args, const Advisor& advisor,
                           const Recording& recording);
/// For `recordings` in which the same commands gave different results.
ReportField suggest_after_diff(const Arguments& args, const Advisor& advisor,
                               const RecordingDiff& diff, const std::vector<Recording>& recordings);

}  // namespace mka::cli
