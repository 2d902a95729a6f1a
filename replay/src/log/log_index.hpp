#pragma once

#include <cstdint>
#include <mka/detail/save/check.hpp>
#include <mka/replay/recording.hpp>
#include <string>
#include <vector>

#include "log/frame.hpp"

namespace mka {

// Never destroyed, since a game may open a recording in an exit handler.
inline const NextStep& salvage_next_step =
    *new NextStep{"Salvage it to recover the replayable steps", Advice::salvage};
/// For a corrupt start state, after which nothing may be recoverable.
inline const NextStep& check_next_step =
    *new NextStep{"Check it to learn whether any of it can be salvaged", Advice::check};

/// The result of one scan of a file's frames, up to the first invalid frame.
struct LogIndex {
  struct Extent {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    std::uint64_t fingerprint = 0;  ///< From the preceding step. Unset for the start.
  };

  /// The steps after `step` that lie before `offset` are discarded.
  struct Rewind {
    std::uint64_t offset = 0;
    std::uint64_t step = 0;
  };

  /// A segment that a restart has ended. The index's other members describe the last segment.
  struct ClosedSegment {
    std::uint64_t first_offset = 0;
    std::uint64_t end_offset = 0;
    std::uint64_t first_step = 0;
    std::uint64_t last_step = 0;
    std::uint32_t last_checksum = 0;  ///< What a frame at `end_offset` must link to.
  };

  struct SkippedKeyframes {
    std::uint64_t count = 0;
    std::uint64_t first_step = 0;
    std::string first_cause = {};
  };

  SourcePtr source;
  std::uint32_t format = 0;
  RecordingFlags flags = {};
  std::vector<Keyframe> keyframes = {};  ///< Empty if the start is lost.
  std::vector<Extent> extents = {};      ///< The byte range of each keyframe.
  std::uint64_t steps_end_offset = 0;    ///< The end of the last valid step frame.
  std::uint64_t last_step = 0;
  std::uint64_t command_count = 0;
  bool has_unfinished_step = false;
  CheckResult check_result = {};
  /// Increasing in both offset and step. A rewind that a later one supersedes is removed.
  std::vector<Rewind> rewinds = {};
  RewindStats rewind_stats = {};
  std::vector<ClosedSegment> closed_segments = {};
  SkippedKeyframes skipped_keyframes = {};

  /// Returns whether `frame` is a `commands` or `result` frame on the active branch.
  bool is_active_step_frame(const Frame& frame) const;

  /// Returns `check_result` as an error. Its status must not be `ok`.
  Error make_error() const;
};

/// Indexes `source`, verifying all frame headers and step payloads. Keyframe payloads are skipped.
LogIndex build_log_index(SourcePtr source);

}  // namespace mka
