#include "open_files.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <format>
#include <mka/replay/check_files.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/segments.hpp>
#include <utility>

namespace mka::view {

namespace fs = std::filesystem;

OpenState::OpenState(const StateView& replayed, unsigned thread_count)
    : thread_count_(thread_count) {
  Workers workers(thread_count_);
  loaded_ = std::make_unique<LoadedState>(replayed, workers);
}

const StateView& OpenState::get_view() const {
  if (save_) return *save_;
  return loaded_->get_snapshot();
}

const LoadedState& OpenState::get_loaded_state() {
  const std::scoped_lock lock(load_mutex_);
  if (!loaded_) {
    Workers workers(thread_count_);
    loaded_ = std::make_unique<LoadedState>(get_view(), workers);
  }
  return *loaded_;
}

std::shared_ptr<const Rows> OpenState::get_selected_rows(const RowSelection& selection,
                                                         const Request& request) {
  const LoadedState& state = get_loaded_state();
  const std::scoped_lock lock(selection_mutex_);
  if (!selected_ || selection != selection_) {
    selected_.reset();
    selected_ = std::make_shared<Rows>(select_rows(state, selection, request));
    selection_ = selection;
  }
  return selected_;
}

OpenFiles::OpenFiles(ViewerOptions options) : options_(std::move(options)) {
  for (const Path& path : options_.paths) {
    if (!real_file_system().get_status(path).is_directory) real_file_system().open(path);
  }
  if (list_paths().empty()) {
    throw Error(ErrorKind::usage, "no saves or recordings were found",
                "Pass the directory that contains them: subdirectories are not searched",
                options_.paths.empty() ? "" : format_path(options_.paths[0]));
  }
}

std::vector<Path> OpenFiles::list_paths() const {
  std::vector<Path> files;
  for (const Path& input_path : options_.paths) {
    if (!real_file_system().get_status(input_path).is_directory) {
      files.push_back(input_path);
      continue;
    }
    for (const Path& path : real_file_system().list_files(input_path)) {
      if (!is_temporary_file(path) && !is_unrelated_file(path)) files.push_back(path);
    }
  }
  return files;
}

std::string OpenFiles::get_file_name(const Path& path) { return to_valid_utf8(format_path(path)); }

Path OpenFiles::resolve_path(const std::string& name) const {
  const std::vector<Path> files = list_paths();
  const auto found = std::ranges::find(files, name, get_file_name);
  if (found != files.end()) return *found;
  throw Error(ErrorKind::usage, "the file is not among the input files, or no longer exists", {},
              name);
}

std::string OpenFiles::compute_file_version(const std::string& name) const {
  const Path path = resolve_path(name);
  std::error_code ignored;
  const auto written = fs::last_write_time(path, ignored).time_since_epoch().count();
  return std::format("{} {} {}", fs::file_size(path, ignored), written, name);
}

void OpenFiles::index_segments(const std::string& name) {
  const std::string version = compute_file_version(name);
  if (version == recording_version_) return;
  segments_ = split_into_segments(real_file_system().open(resolve_path(name)));
  opened_segments_.clear();
  recording_version_ = version;
}

std::vector<RecordingSegment> OpenFiles::get_segments(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  index_segments(name);
  return segments_;
}

Recording OpenFiles::get_recording(const std::string& name,
                                   std::optional<std::uint64_t> segment_number) {
  const std::scoped_lock lock(mutex_);
  index_segments(name);
  const std::uint64_t number = segment_number.value_or(segments_.size());
  if (number < 1 || number > segments_.size()) {
    throw Error(ErrorKind::usage, std::format("the recording has no segment {}", number),
                std::format("Choose one from 1 to {}", segments_.size()), name);
  }
  const SourcePtr& source = segments_[static_cast<std::size_t>(number - 1)].source;
  return opened_segments_.try_emplace(number, source).first->second;
}

std::shared_ptr<OpenState> OpenFiles::get_state(const Request& request) {
  const std::string version = request.get_string("segment") + ' ' + request.get_string("step") +
                              ' ' + compute_file_version(request.get_string("file"));
  {
    const std::scoped_lock lock(mutex_);
    if (cached_state_ && version == cached_state_version_) return cached_state_;
    cached_state_.reset();  // Free it before loading the next.
  }
  auto opened = open_uncached_state(request.get_string("file"), request.get_number("step"), request,
                                    request.get_number("segment"));
  const std::scoped_lock lock(mutex_);
  cached_state_version_ = version;
  return cached_state_ = std::move(opened);
}

std::shared_ptr<OpenState> OpenFiles::open_uncached_state(
    const std::string& name, std::optional<std::uint64_t> step, const Request& request,
    std::optional<std::uint64_t> segment_number) {
  const SourcePtr source = real_file_system().open(resolve_path(name));
  if (!is_recording(source)) return std::make_shared<OpenState>(Save(source), get_thread_count());

  const Recording recorded = get_recording(name, segment_number);
  const std::uint64_t target_step = step.value_or(recorded.get_first_step());
  // A keyframe requires no replay, and so no game lock.
  if (const std::size_t index = recorded.get_keyframe_index(target_step);
      recorded.get_keyframes()[index].step == target_step) {
    return std::make_shared<OpenState>(recorded.open_keyframe(index), get_thread_count());
  }
  std::shared_ptr<OpenState> replayed;
  use_recorded_states(name, segment_number, request, [&](RecordedStates& states) {
    replayed = std::make_shared<OpenState>(
        states.at(target_step, create_progress_callback(target_step, "Replaying", request)),
        get_thread_count());
  });
  return replayed;
}

std::unique_lock<std::timed_mutex> OpenFiles::lock_game(const Request& request) {
  std::unique_lock lock(game_mutex_, std::defer_lock);
  // Uses the system clock, since TSan does not intercept the lock call for the steady clock.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    request.report_progress("Waiting for another replay", 0, 0);
  }
  return lock;
}

void OpenFiles::use_recorded_states(const std::string& name,
                                    std::optional<std::uint64_t> segment_number,
                                    const Request& request,
                                    const std::function<void(RecordedStates&)>& callback) {
  const auto lock = lock_game(request);
  std::string version = std::format("{} {}", segment_number.value_or(get_segments(name).size()),
                                    compute_file_version(name));
  if (!states_ || version != states_version_) {
    states_.emplace(get_recording(name, segment_number), options_.catalog, options_.world);
    states_version_ = std::move(version);
  }
  try {
    callback(*states_);
  } catch (const std::exception&) {
    states_.reset();  // The game may have diverged, or stopped in mid-step.
    throw;
  }
}

std::vector<std::string> OpenFiles::apply_checked_edits(Snapshot& state,
                                                        std::span<const CellEdit> edits,
                                                        const Request& request) {
  const auto lock = lock_game(request);
  states_.reset();  // Validation may load a game, which invalidates one that uses globals.
  return apply_edits(state, edits, {.catalog = &options_.catalog});
}

std::optional<Error> OpenFiles::find_incompatibility(const Request& request) {
  const Recording recorded = get_recording(request);
  const auto lock = lock_game(request);
  try {
    definition_for(recorded, options_.catalog);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

ProgressCallback create_progress_callback(std::uint64_t last, std::string label,
                                          const Request& request) {
  return [last, label = std::move(label), &request](std::uint64_t step, std::uint64_t /*end*/) {
    request.report_progress(label, step, last);
  };
}

}  // namespace mka::view
