#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "flight_files.hpp"
#include "log/append_recording.hpp"

namespace mka {
namespace {

/// Returns how many steps a report must hold. The files also hold older steps, in case of an undo,
/// and have a keyframe every `FlightOptions::steps`. Without such a keyframe, all steps count.
std::uint64_t infer_report_step_count(std::span<const Recording> recordings) {
  std::uint64_t step_count = std::numeric_limits<std::uint64_t>::max();
  for (const Recording& recording : recordings) {
    for (const Keyframe& keyframe : std::span(recording.get_keyframes()).subspan(1)) {
      if (keyframe.is_replacement) continue;
      step_count = std::min(step_count, keyframe.step - recording.get_first_step());
    }
  }
  return step_count;
}

}  // namespace

StepRange write_flight_report(const FlightFiles& flight, const Path& output, FileSystem& files,
                              const Simulation* world) {
  for (const Path& path : flight.get_paths()) require_distinct_files(path, output);
  const std::vector<Recording> recordings = flight.open_recordings();
  const Recording& older = recordings.front();
  const Recording& newer = recordings.back();
  AtomicFile file(output, files);
  LogWriter log(file, older.get_schema());
  Workers single_thread_workers(1);
  Workers& workers = world != nullptr ? world->workers() : single_thread_workers;

  const std::uint64_t step_count = infer_report_step_count(recordings);
  const std::uint64_t boundary_step = newer.get_first_step();
  const std::uint64_t newer_step_count = newer.get_last_step() - boundary_step;
  if (recordings.size() == 2 && newer_step_count < step_count) {
    const std::uint64_t end = std::min(boundary_step, older.get_last_step());
    const std::uint64_t start = end - std::min(end, step_count - newer_step_count);
    append_recording(older, older.get_keyframe_index(start), end, false, log, workers);
    // After a gap the report starts a new segment. Otherwise, a start state that differs indicates
    // an untracked write, unless the game was restored at that step.
    const bool is_replacement =
        end < boundary_step ||
        ((boundary_step < older.get_last_step() || newer.get_rewind_stats().restart_count > 0) &&
         older.get_fingerprint(boundary_step) != newer.get_start_state().fingerprint());
    append_recording(newer, 0, newer.get_last_step(), is_replacement, log, workers);
  } else {
    const std::uint64_t start = newer.get_last_step() - std::min(newer_step_count, step_count);
    append_recording(newer, newer.get_keyframe_index(start), newer.get_last_step(), false, log,
                     workers);
  }
  append_unfinished_step(newer, log);
  if (world != nullptr && world->clock().step == newer.get_last_step() && log.is_between_steps() &&
      !log.ends_in_keyframe()) {
    log.try_append_keyframe(*world, workers);
  }
  log.finish();
  file.commit();
  return {log.get_first_step(), log.get_last_step()};
}

}  // namespace mka
