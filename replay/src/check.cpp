#include <format>
#include <mka/internal/line_endings.hpp>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/segments.hpp>

#include "log/log_index.hpp"
#include "log/transfer_repair.hpp"

namespace mka {
namespace {

void verify_steps_and_keyframes(const Recording& recording, Workers& workers, CheckResult& result) {
  bool has_change_logs = false;
  StepReader reader(recording);
  for (RecordedStep step; reader.read_next(step);)
    has_change_logs = has_change_logs || !step.digest.change_log.empty();
  Save save = recording.get_start_state();
  for (std::size_t index = 0; index < recording.get_keyframes().size(); ++index) {
    recording.verify_keyframe(index);
    try {
      save = recording.open_keyframe(index, &save);
    } catch (const KeyframeMismatch& mismatch) {
      save = mismatch.get_keyframe();
      if (result.cause.empty()) {
        result.cause = mismatch.cause();
        result.next_step = mismatch.next();
      }
    }
    save.verify(workers);
  }
  if (!has_change_logs) return;
  RecordedHistory history(recording);
  history.seek(recording.get_first_step());
  while (history.get_state().get_step() < recording.get_last_step()) history.advance();
}

CheckResult compute_check_result(const SourcePtr& source, Workers& workers) {
  CheckResult result;
  try {
    const LogIndex index = build_log_index(source);
    result = index.check_result;
    if (index.keyframes.empty()) return result;
    const Recording recording(source);
    result.game = recording.get_identity().game;
    result.clock = recording.get_start_clock();
    result.clock->step = recording.get_last_step();
    if (const auto& skipped = index.skipped_keyframes; skipped.count > 0 && result.cause.empty()) {
      result.cause = std::format("the state at step {} was too corrupt to store as a keyframe: {}",
                                 skipped.first_step, skipped.first_cause);
      result.next_step = {"Audit it to find the write", Advice::audit};
    }
    if (index.closed_segments.empty()) {
      verify_steps_and_keyframes(recording, workers, result);
      return result;
    }
    for (const RecordingSegment& segment : split_into_segments(source))
      verify_steps_and_keyframes(Recording(segment.source), workers, result);
  } catch (const Error& error) {
    result.status = error.kind() == ErrorKind::system         ? CheckStatus::unreadable
                    : error.kind() == ErrorKind::incompatible ? CheckStatus::too_new
                                                              : CheckStatus::damaged;
    result.cause = error.cause();
    result.next_step = error.next();
  }
  return result;
}

CheckResult check_with_next_step(const SourcePtr& source, Workers& workers) {
  CheckResult result = compute_check_result(source, workers);
  if (result.status != CheckStatus::damaged) return result;
  result.next_step = can_salvage_recording(source, workers)
                         ? salvage_next_step
                         : "No keyframe is intact, so nothing can be replayed. Get another copy";
  return result;
}

}  // namespace

CheckResult check_recording(const SourcePtr& source, Workers& workers) {
  const SourcePtr original = restore_line_endings(source);
  return original ? add_crlf_diagnosis(check_with_next_step(original, workers))
                  : check_with_next_step(source, workers);
}

}  // namespace mka
