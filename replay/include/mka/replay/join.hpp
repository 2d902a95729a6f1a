#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/replay/verify.hpp>
#include <span>
#include <vector>

namespace mka {

struct JoinOptions {
  /// Allows a session's start state to differ from the previous session's state at that step, as
  /// after editing a save. The output then has a state replacement there.
  bool allow_changes = false;
};

struct JoinResult {
  struct Session {
    /// The steps in the output. Excludes those that a later session superseded by loading an older
    /// save.
    StepRange included_range;
    std::uint64_t omitted_step_count = 0;
    bool has_changed_start = false;   ///< It starts with a replacement or a new segment.
    std::size_t recording_index = 0;  ///< Index into the input recordings.
  };
  /// A segment that precedes the one with which its input continues the result.
  struct OmittedSegment {
    std::size_t recording_index = 0;
    std::size_t segment_number = 0;  ///< From 1.
    StepRange range = {};
  };
  StepRange range;                ///< Of the result's last segment.
  std::vector<Session> sessions;  ///< One per gameplay segment that is not omitted.
  std::uint64_t file_bytes = 0;
  bool is_finished = true;  ///< Whether the last input is finished.
  std::vector<OmittedSegment> omitted_segments = {};
};

/// Joins `recordings`, the sessions of one campaign in chronological order, atomically into
/// `output`. Requires no game code.
///
/// Each input must have a segment that starts at a step that the earlier inputs reached. The
/// segment that starts latest continues the output. The input's earlier segments are omitted, and
/// its later ones remain separate segments. Throws `ErrorKind::usage` if there is no such segment,
/// and `ErrorKind::incompatible` if the game, campaign or start state differs.
JoinResult join_recordings(std::span<const Recording> recordings, const Path& output,
                           const JoinOptions& options = {}, FileSystem& files = real_file_system());

}  // namespace mka
