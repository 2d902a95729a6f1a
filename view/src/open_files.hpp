#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mka/replay/history.hpp>
#include <mka/replay/segments.hpp>
#include <mka/save/inspect.hpp>
#include <mka/view/viewer.hpp>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loaded_state.hpp"
#include "request.hpp"
#include "selection.hpp"

namespace mka::view {

/// A save, or one step of a recording.
class OpenState {
 public:
  /// Loads the cells of `save` on first use.
  OpenState(Save save, unsigned thread_count)
      : save_(std::move(save)), thread_count_(thread_count) {}
  /// Copies the state `replayed`.
  OpenState(const StateView& replayed, unsigned thread_count);

  /// Returns null for a replayed state.
  const Save* get_save() const { return save_ ? &*save_ : nullptr; }
  const StateView& get_view() const;
  const LoadedState& get_loaded_state();
  /// Returns the result of `select_rows`. The last result is cached, as the page requests it in
  /// pages.
  std::shared_ptr<const Rows> get_selected_rows(const RowSelection& selection,
                                                const Request& request);

 private:
  std::optional<Save> save_;
  unsigned thread_count_;
  std::mutex load_mutex_;
  std::unique_ptr<LoadedState> loaded_;
  std::mutex selection_mutex_;
  RowSelection selection_;
  std::shared_ptr<const Rows> selected_;
};

/// The viewer's input files. Caches one recording, one game and one state, and reloads each when
/// its file changes. Thread-safe.
class OpenFiles {
 public:
  /// Throws if a path cannot be read, or if the paths contain no save or recording.
  explicit OpenFiles(ViewerOptions options);

  const ViewerOptions& get_options() const { return options_; }
  unsigned get_thread_count() const { return options_.world.threads; }

  /// Returns the input files, and the saves and recordings currently in the input directories.
  std::vector<Path> list_paths() const;
  /// Returns the name that identifies `path` in requests.
  static std::string get_file_name(const Path& path);
  /// The inverse of `get_file_name`. Throws `ErrorKind::usage` unless the file is in `list_paths`.
  Path resolve_path(const std::string& name) const;

  /// Returns the segments of the recording `name`, in order. They are not opened, so some may be
  /// corrupt.
  std::vector<RecordingSegment> get_segments(const std::string& name);
  /// Opens segment `segment_number`, counted from 1, of the recording `name`. The default is the
  /// last.
  Recording get_recording(const std::string& name, std::optional<std::uint64_t> segment_number);
  /// Opens the segment that the request parameters `file` and `segment` select.
  Recording get_recording(const Request& request) {
    return get_recording(request.get_string("file"), request.get_number("segment"));
  }
  /// Returns and caches the state that the request parameters `file`, `segment` and `step` select.
  std::shared_ptr<OpenState> get_state(const Request& request);
  /// Opens the state at `step` of the file `name`, without replacing the cached state.
  std::shared_ptr<OpenState> open_uncached_state(const std::string& name,
                                                 std::optional<std::uint64_t> step,
                                                 const Request& request,
                                                 std::optional<std::uint64_t> segment_number = {});
  /// Calls `callback` with the states of the recording `name`. Holds the game lock, as a game may
  /// use globals.
  void use_recorded_states(const std::string& name, std::optional<std::uint64_t> segment_number,
                           const Request& request,
                           const std::function<void(RecordedStates&)>& callback);
  /// Calls `apply_edits` with the program's games, while no other request uses one.
  std::vector<std::string> apply_checked_edits(Snapshot& state, std::span<const CellEdit> edits,
                                               const Request& request);
  /// Returns the error that prevents this program from replaying the requested recording, if any.
  std::optional<Error> find_incompatibility(const Request& request);

 private:
  /// Returns a cache key made of the file's size, modification time and name.
  std::string compute_file_version(const std::string& name) const;
  /// Updates `segments_` for the file `name`. The caller must hold `mutex_`.
  void index_segments(const std::string& name);
  std::unique_lock<std::timed_mutex> lock_game(const Request& request);

  ViewerOptions options_;

  std::mutex mutex_;  // Guards the next five members.
  std::string recording_version_;
  std::vector<RecordingSegment> segments_;
  std::map<std::uint64_t, Recording> opened_segments_;  // By number.
  std::string cached_state_version_;
  std::shared_ptr<OpenState> cached_state_;

  std::timed_mutex game_mutex_;  // Guards the next two members.
  std::string states_version_;
  std::optional<RecordedStates> states_;
};

/// Returns a callback that reports the progress towards step `last` to `request`, under `label`.
ProgressCallback create_progress_callback(std::uint64_t last, std::string label,
                                          const Request& request);

}  // namespace mka::view
