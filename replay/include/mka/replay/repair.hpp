#pragma once

#include <cstddef>
#include <mka/detail/save/check.hpp>
#include <mka/replay/verify.hpp>
#include <string>
#include <utility>
#include <vector>

// Checking and recovery of recordings. These functions require no game code.

namespace mka {

/// Returns whether `source` contains a recording, even if its first bytes are lost.
bool is_recording(const SourcePtr& source);

/// Thrown by `Recording::open_keyframe` if a keyframe's fingerprint differs from its step's.
class KeyframeMismatch : public Error {
 public:
  KeyframeMismatch(const Error& error, Save keyframe)
      : Error(error), keyframe_(std::move(keyframe)) {}

  const Save& get_keyframe() const { return keyframe_; }

 private:
  Save keyframe_;
};

/// Verifies all steps and keyframes of `source`. An intact file that reveals a bug in the game has
/// the status `ok`, with a cause and a next step.
CheckResult check_recording(const SourcePtr& source, Workers& workers);

struct SalvagedRecording {
  struct OutputRecording {
    Path path;
    StepRange range;
  };
  std::vector<OutputRecording> outputs;
  std::vector<std::string> losses;  ///< A description of each loss.
  std::size_t recording_count = 1;  ///< Distinct recordings in the input.
};

/// Returns whether `source` has an intact keyframe, which recovery requires.
bool can_salvage_recording(const SourcePtr& source, Workers& workers);

/// Writes every replayable step range of `source` as a finished recording marked as salvaged. The
/// first goes to `output`. Ranges that resume at a keyframe after lost steps, and other recordings
/// in the file, go beside it as "NAME.from-STEP.mkr". Steps are joined only if their frames are
/// linked. Throws `ErrorKind::damaged` if no keyframe is intact.
SalvagedRecording salvage_recording(const SourcePtr& source, const Path& output, Workers& workers,
                                    FileSystem& files = real_file_system());

}  // namespace mka
