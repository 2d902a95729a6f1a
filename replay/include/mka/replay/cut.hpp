#pragma once

#include <cstdint>
#include <mka/replay/verify.hpp>
#include <optional>

namespace mka {

struct CutOptions {
  StepRange range;
  /// Steps between keyframes, or 0 for only the start. By default, the input's keyframes are
  /// copied.
  std::optional<std::uint64_t> keyframe_interval = {};
  /// The maximum file size. Excludes `keyframe_interval`. Steps have priority, since they contain
  /// the diagnostics. The remaining bytes go to the last keyframe, then to earlier ones at growing
  /// distances. If the steps alone exceed the limit, the output starts at a later keyframe.
  std::optional<std::uint64_t> max_bytes = {};
  /// Omits the end frame, and copies the incomplete step if one directly follows `range`.
  bool preserves_unfinished_end = false;
  WorldOptions world = {};
  ProgressCallback on_progress = {};
};

struct CutResult {
  std::uint64_t file_bytes = 0;
  std::uint64_t keyframe_count = 0;
  /// The output's first step, which `max_bytes` may make later than the requested one.
  std::uint64_t from = 0;
  std::uint64_t omitted_keyframe_count = 0;  ///< Keyframes after `from` that did not fit.
  /// The step at which the replay diverged while creating keyframes. No later keyframe is written.
  std::optional<std::uint64_t> divergent_step = {};
};

/// Writes `options.range` of `recording` atomically to `output` as a standalone recording, with the
/// recorded step digests. `catalog` is required only for states that the file does not hold. For a
/// game that cannot load, the range must start at the recording's first step. Throws
/// `ErrorKind::usage` for an invalid range or a `max_bytes` that is too small, and
/// `ErrorKind::game` if the replay diverges before the start of the range.
CutResult write_cut(const Recording& recording, const Catalog& catalog, const Path& output,
                    const CutOptions& options, FileSystem& files = real_file_system());

/// Writes a copy of `recording` of at most `max_bytes` to `output`, with the same completion
/// status. Throws if the recording is corrupt, if no copy fits, or if `catalog` shows that the game
/// cannot load and the copy would omit the start.
CutResult fit_recording(const Recording& recording, const Path& output, std::uint64_t max_bytes,
                        const Catalog& catalog = {}, FileSystem& files = real_file_system());

struct RerecordResult {
  /// The first step whose result changed, or the start step if the start state changed.
  std::optional<std::uint64_t> first_changed_step = {};
  bool is_written = false;
};

/// Runs the commands of a finished `recording` from its start with the current rules, and records
/// them. Commands and fields are matched by name. Replaces `output` only if something changed.
/// Throws `ErrorKind::incompatible` if a command cannot be converted, and `ErrorKind::usage` if the
/// recording has a state replacement or several segments.
RerecordResult rerecord_commands(const Recording& recording, const Catalog& catalog,
                                 const Path& output, const WorldOptions& options = {},
                                 FileSystem& files = real_file_system());

}  // namespace mka
