#pragma once

#include <cstddef>
#include <mka/detail/diff/summary.hpp>
#include <mka/diff/desync.hpp>
#include <mka/replay/recording.hpp>
#include <string>
#include <vector>

// Formats a desync as lines of text, as JSON and as HTML.

namespace mka {

struct CommandArgument {
  std::string text;
  /// A path is quoted for the shell, and an HTML report shows only its last component.
  bool is_path = false;
};
using SuggestedCommand = std::vector<CommandArgument>;

/// One line of a report.
struct ReportField {
  std::string label;  ///< Empty if the line continues the previous label.
  std::string text;
  SuggestedCommand command = {};  ///< Is shown after `text`.
};

struct Report {
  std::string summary;
  bool is_ok = false;
  std::vector<ReportField> context = {};  ///< Shown after the fields of `desync`.
  const Desync* desync = nullptr;
};

/// Returns the `facts` of `desync` as fields of a report.
std::vector<ReportField> create_desync_fields(const Desync& desync);

/// Returns `desync` as a JSON object with the keys of `bisect --json`. `recorded_run` is the index
/// of the run whose value has the key `recorded`.
std::string format_desync_json(const Desync& desync, std::size_t recorded_run);

/// Returns `report` on `recording` as one page, which has no scripts and loads nothing.
std::string format_html_report(const Recording& recording, const Report& report);

}  // namespace mka
