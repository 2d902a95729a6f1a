#pragma once

#include <functional>
#include <mka/replay/recording.hpp>
#include <mka/save/bytes.hpp>

#include "frame/subcommand.hpp"

// Selects the segments of a recording that a subcommand processes. See <mka/replay/segments.hpp>.

namespace mka::cli {

/// For a command whose output is one timeline. Opens the last selected segment of `file` that holds
/// both `--from` and `--to`, and warns of each other one.
Recording open_one_segment(const Arguments& args, const SourcePtr& file, Output& out);

using SegmentCommand = int (*)(const Arguments&, Output&);

/// Calls `run` for each selected segment of REC, until one fails.
int check_each_segment(const Arguments& args, Output& out,
                       const std::function<int(const Arguments&, Output&)>& run);
/// For a subcommand that analyses a failure. Calls `run` for each selected segment of REC, until
/// one throws no usage error.
int try_each_segment(const Arguments& args, Output& out, SegmentCommand run);

/// Call it after REC has passed. Warns that the next recording of its series was not checked. If
/// that is missing, throws, or only warns if `args` select a part of REC.
void report_continuation(const Arguments& args, Output& out);

// Adapters with the signature of `Subcommand::execute`.

template <SegmentCommand Run>
int check_each_segment(const Arguments& args, Output& out) {
  const int status = check_each_segment(args, out, Run);
  if (status == exit_success) report_continuation(args, out);
  return status;
}

template <SegmentCommand Run>
int try_each_segment(const Arguments& args, Output& out) {
  return try_each_segment(args, out, Run);
}

}  // namespace mka::cli
