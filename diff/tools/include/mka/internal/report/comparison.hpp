#pragma once

#include <mka/diff/compare.hpp>
#include <mka/diff/report.hpp>
#include <mka/internal/json.hpp>
#include <string>
#include <vector>

// Formats the result of `compare_programs`.

namespace mka {

/// Returns the report of `result`, which it refers to.
Report create_comparison_report(const std::array<ComparedSide, 2>& sides,
                                const ProgramComparison& result);
/// Returns a sentence for each way in which a passing `result` may prove less than it appears to.
std::vector<std::string> list_comparison_warnings(const CompareOptions& options,
                                                  const ProgramComparison& result);
/// Sets the keys of `compare --json` in `json`, except those of `result.desync`.
void set_comparison_keys(const std::array<ComparedSide, 2>& sides, const CompareOptions& options,
                         const ProgramComparison& result, Json& json);

}  // namespace mka
