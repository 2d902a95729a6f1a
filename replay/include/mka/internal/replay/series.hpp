#pragma once

#include <cstdint>
#include <memory>
#include <mka/replay/recorder.hpp>
#include <mka/save/file_system.hpp>
#include <optional>

// A *series* is the recordings that one process makes under one path, such as one for each level.
// Each takes the first of "NAME.mkr", "NAME.watch-2.mkr", "NAME.watch-3.mkr" and so on that is
// not in use, and ends with a frame that identifies its successor.

namespace mka {

/// Records a watched game, whose steps have no commands, as the next file of a series.
///
/// A name is in use while the process that recorded to it is running, and once it holds a recording
/// that was written during this process's lifetime. An older file is treated as `Recorder` treats
/// it, and the later files of its series are removed or backed up with it.
class SeriesRecorder {
 public:
  /// Creates no file.
  explicit SeriesRecorder(const Path& path);
  /// If `start` has not succeeded, marks the series as incomplete, so that no comparison passes it.
  ~SeriesRecorder();
  SeriesRecorder(const SeriesRecorder&) = delete;
  SeriesRecorder& operator=(const SeriesRecorder&) = delete;

  /// Creates the file. `world` must outlive the recorder.
  void start(Simulation& world, RecorderOptions options);
  void record_step();
  /// Records that the world was restored. Call it before the parts of the next step end.
  void record_restore();
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Opens the successor of the recording in `file`, or returns null if it has none. `file` must be
/// named by its path. Throws if the successor is missing, or was written by another process.
SourcePtr open_next_in_series(const SourcePtr& file, FileSystem& files = real_file_system());

/// Returns whether `file` names a successor, which need not exist.
bool has_series_link(const SourcePtr& file);

/// Links the finished recording at `path` to `next_path` again, after either was re-recorded.
void restore_series_link(const Path& path, const Path& next_path);

/// Returns the position, from 1, of the recording at `path` in its series. Returns nothing if its
/// name has a ".watch-N" infix and no chain of files links it to "NAME.mkr".
std::optional<std::uint64_t> find_watch_number(const Path& path);

}  // namespace mka
