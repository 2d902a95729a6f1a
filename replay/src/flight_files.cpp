#include "flight_files.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <mka/replay/flight_recorder.hpp>

#include "log/log_index.hpp"

namespace mka {

detail::LockFile lock_flight_directory(const Path& directory) {
  // A suspended process must not block a game's start. Slot locks are exclusive without this lock.
  constexpr std::chrono::seconds timeout{10};
  return detail::LockFile(directory / "flight-directory.lock", timeout);
}

FlightFiles::FlightFiles(const Path& directory, FileSystem& files, int slot_number,
                         const std::string& infix)
    : directory_(directory),
      files_(&files),
      slot_number_(slot_number),
      paths_{get_slot_path("-" + infix + "a.mkr"), get_slot_path("-" + infix + "b.mkr")} {}

FlightFiles FlightFiles::acquire_slot(const Path& directory, FileSystem& files,
                                      std::optional<detail::LockFile>& slot_lock) {
  for (int slot_number = 1;; ++slot_number) {
    FlightFiles current(directory, files, slot_number);
    if (!slot_lock.emplace(current.get_slot_path(".lock")).is_held_elsewhere()) return current;
  }
}

FlightFiles FlightFiles::choose_for_report(const Path& directory, FileSystem& files) {
  // Names are probed, since the directory may not be readable. Removed files leave gaps.
  constexpr int max_gap = 100;
  std::optional<std::pair<ContentKind, FlightFiles>> best;
  const auto get_priority = [](const std::pair<ContentKind, FlightFiles>& candidate) {
    return std::pair(candidate.first, candidate.second.get_modification_time());
  };
  for (int slot_number = 1, last_found = 0; slot_number <= last_found + max_gap; ++slot_number) {
    auto candidate = FlightFiles(directory, files, slot_number).find_report_candidate();
    if (!candidate) continue;
    last_found = slot_number;
    if (!best || get_priority(*best) < get_priority(*candidate)) best = std::move(candidate);
  }
  return best ? best->second : FlightFiles(directory, files, 1);
}

Path FlightFiles::get_slot_path(const std::string& suffix) const {
  return directory_ /
         (slot_number_ == 1 ? "flight" + suffix : std::format("flight-{}{}", slot_number_, suffix));
}

FlightFiles FlightFiles::get_crash_files(int age) const {
  return {directory_, *files_, slot_number_, std::format("crash{}-", age)};
}

std::optional<std::filesystem::file_time_type> FlightFiles::get_modification_time() const {
  std::optional<std::filesystem::file_time_type> latest;
  for (const Path& path : paths_) {
    const FileStatus status = files_->get_status(path);
    if (status.is_file) latest = std::max(latest.value_or(status.modified), status.modified);
  }
  return latest;
}

std::vector<SourcePtr> FlightFiles::open_sources() const {
  std::vector<SourcePtr> found;
  for (const Path& path : paths_) {
    if (files_->get_status(path).is_file) found.push_back(files_->open(path));
  }
  return found;
}

std::vector<Recording> FlightFiles::open_recordings() const {
  std::vector<Recording> segments;
  for (const SourcePtr& source : open_sources()) {
    const LogIndex index = build_log_index(source);
    const CheckStatus check_status = index.check_result.status;
    if (check_status == CheckStatus::damaged || check_status == CheckStatus::too_new)
      throw index.make_error();
    // A file without a complete start keyframe was being created when the game crashed.
    if (!index.keyframes.empty()) segments.emplace_back(source);
  }
  if (segments.empty()) {
    files_->list_files(directory_);  // Throws the more specific error if it is unreadable.
    throw Error(ErrorKind::damaged, "the directory contains no flight recording", {},
                format_path(directory_));
  }
  std::ranges::sort(segments, {}, &Recording::get_first_step);
  const Recording& older = segments.front();
  const Recording& newer = segments.back();
  // After a rewind, the older file extends past the start of the newer. After a late repair, a
  // power failure or a failed write, it ends before that start.
  if (segments.size() == 2 &&
      (older.get_first_step() == newer.get_first_step() ||
       (older.get_last_step() >= newer.get_first_step() &&
        older.get_identity().lineage.campaign != newer.get_identity().lineage.campaign))) {
    segments.erase(segments.begin());
  }
  return segments;
}

FlightFiles::ContentKind FlightFiles::classify_content() const {
  ContentKind kind = ContentKind::no_steps;
  bool has_end_frame = false;
  for (const SourcePtr& source : open_sources()) {
    const LogIndex index = build_log_index(source);
    const CheckStatus check_status = index.check_result.status;
    has_end_frame = has_end_frame || check_status == CheckStatus::ok;
    if (index.steps_end_offset != 0 || check_status == CheckStatus::damaged ||
        check_status == CheckStatus::too_new) {
      kind = ContentKind::crash;
    }
  }
  return has_end_frame && kind == ContentKind::crash ? ContentKind::clean_exit : kind;
}

void FlightFiles::remove() const {
  for (const Path& path : paths_) {
    if (files_->get_status(path).exists) files_->remove(path);
  }
}

void FlightFiles::move_to(const FlightFiles& other) const {
  other.remove();
  for (std::size_t index = 0; index < paths_.size(); ++index) {
    if (files_->get_status(paths_[index]).exists)
      files_->rename(paths_[index], other.paths_[index]);
  }
}

std::uint64_t FlightFiles::archive_last_game() const {
  const ContentKind kind = classify_content();
  if (kind == ContentKind::crash) {
    int free_age = 1;
    while (free_age < max_retained_crashes && !get_crash_files(free_age).open_sources().empty())
      ++free_age;
    for (int age = free_age; age > 1; --age) get_crash_files(age - 1).move_to(get_crash_files(age));
  }
  // Files without steps are removed, so that repeated starts never evict files that have steps.
  kind == ContentKind::no_steps
      ? remove()
      : move_to(kind == ContentKind::crash ? get_crash_files(1) : get_clean_exit_files());
  std::uint64_t bytes = 0;
  for (const SourcePtr& source : get_clean_exit_files().open_sources()) bytes += source->size();
  return bytes;
}

std::optional<std::pair<FlightFiles::ContentKind, FlightFiles>> FlightFiles::find_report_candidate()
    const {
  const bool has_current = get_modification_time().has_value();
  const bool has_ended =
      has_current && !detail::LockFile(get_slot_path(".lock")).is_held_elsewhere();
  const ContentKind current = has_ended ? classify_content() : ContentKind::no_steps;
  if (current == ContentKind::crash) return std::pair(current, *this);
  for (int age = 1; age <= max_retained_crashes; ++age) {
    if (get_crash_files(age).get_modification_time())
      return std::pair(ContentKind::crash, get_crash_files(age));
  }
  if (current == ContentKind::no_steps && get_clean_exit_files().get_modification_time())
    return std::pair(ContentKind::clean_exit, get_clean_exit_files());
  if (!has_current) return std::nullopt;
  return std::pair(current, *this);
}

}  // namespace mka
