#include "log/append_recording.hpp"

#include <mka/replay/repair.hpp>

namespace mka {
namespace {

/// Opens a keyframe even if its fingerprint differs from its step's, since that reveals a game bug.
Save open_keyframe_unchecked(const Recording& recording, std::size_t index, const Save* previous) {
  try {
    return recording.open_keyframe(index, previous);
  } catch (const KeyframeMismatch& mismatch) {
    return mismatch.get_keyframe();
  }
}

}  // namespace

void append_recording(const Recording& recording, std::size_t first_keyframe, std::uint64_t to,
                      bool is_replacement, LogWriter& log, Workers& workers) {
  Save state = open_keyframe_unchecked(recording, first_keyframe, nullptr);
  if (is_replacement) {
    log.append_replacement(state, state.fingerprint(), workers);
  } else if (!log.ends_in_keyframe()) {
    log.append_keyframe(state, workers);
  }
  const std::vector<Keyframe>& keyframes = recording.get_keyframes();
  std::size_t next = first_keyframe + 1;
  StepReader reader(recording, keyframes[first_keyframe].step);
  for (RecordedStep step; log.get_last_step() < to && reader.read_next(step);) {
    log.append_step(step);
    if (next == keyframes.size() || keyframes[next].step != step.step) continue;
    state = open_keyframe_unchecked(recording, next, &state);
    keyframes[next++].is_replacement ? log.append_replacement(state, state.fingerprint(), workers)
                                     : log.append_keyframe(state, workers);
  }
}

void append_unfinished_step(const Recording& recording, LogWriter& log) {
  RecordedStep step;
  if (recording.has_unfinished_step() &&
      StepReader(recording, recording.get_last_step()).read_next(step))
    log.append_step(step);
}

}  // namespace mka
