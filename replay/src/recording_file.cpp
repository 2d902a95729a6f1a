#include "recording_file.hpp"

#include <algorithm>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/replay/recorder.hpp>
#include <utility>
#include <vector>

#include "log/frame.hpp"

namespace mka {
namespace {

std::uint64_t hash_trailing_bytes(ByteSpan bytes) {
  return hash_bytes(bytes.last(std::min(bytes.size(), frame_header_bytes)));
}

Path get_backup_path(const Path& path, std::uint64_t number) {
  return Path(path).replace_extension(std::format(".kept-{}.mkr", number));
}

/// Reserves the first free backup path by creating an empty file there.
Path reserve_backup_path(const Path& path, FileSystem& files) {
  for (std::uint64_t number = 1;; ++number) {
    Path backup_path = get_backup_path(path, number);
    try {
      if (files.get_status(backup_path).exists) continue;
      files.create(backup_path);
      return backup_path;
    } catch (const Error&) {
      if (!files.get_status(backup_path).exists) throw;
    }
  }
}

}  // namespace

// `rename_if_free` is unsafe here: it may link and then unlink, and so remove a file that another
// recorder created in between.
Path move_to_backup(const Path& path, FileSystem& files) {
  Path backup_path = reserve_backup_path(path, files);
  try {
    files.rename(path, backup_path);
    return backup_path;
  } catch (const Error&) {
    const bool is_missing = !files.get_status(path).exists;
    files.remove(backup_path);
    if (!is_missing) throw;
    return {};
  }
}

RecordingFile::RecordingFile(const Path& path, FileSystem& files)
    : files_(files), file_(path, files), path_(std::filesystem::absolute(file_.get_target())) {
  if (!files_.get_status(path_).is_file) return;
  try {
    const Signature signature = read_signature(path_);
    if (!is_unfinished(path_) && !detail::FileLock::is_locked(path_))
      replaceable_signature_ = signature;
  } catch (const Error&) {
    // Another recorder may just have moved it.
    if (files_.get_status(path_).exists) throw;
  }
}

void RecordingFile::append(ByteSpan bytes) {
  file_.append(bytes);
  own_signature_ = {own_signature_.file_bytes + bytes.size(), hash_trailing_bytes(bytes)};
}

RecordingFile::Signature RecordingFile::read_signature(const Path& path) const {
  const SourcePtr source = files_.open(path);
  const auto count =
      static_cast<std::size_t>(std::min<std::uint64_t>(source->size(), frame_header_bytes));
  Bytes buffer;
  return {source->size(), hash_trailing_bytes(source->read(source->size() - count, count, buffer))};
}

bool RecordingFile::is_unfinished(const Path& path) const {
  const SourcePtr source = files_.open(path);
  return detect_file_kind(*source) == FileKind::recording && !FrameReader(source).find_end_frame();
}

/// Probes names, since the directory may not be readable. Removed files leave gaps in the numbers.
std::vector<Path> RecordingFile::list_backup_paths() const {
  constexpr std::uint64_t max_gap = 100;
  std::vector<Path> paths;
  for (std::uint64_t number = 1, last_found = 0; number <= last_found + max_gap; ++number) {
    Path path = get_backup_path(path_, number);
    if (!files_.get_status(path).is_file) continue;
    paths.push_back(std::move(path));
    last_found = number;
  }
  return paths;
}

// The old file is moved before it is examined. Checking first and replacing afterwards would lose
// the file of a recorder that takes over the path in between.
std::optional<Path> RecordingFile::commit(const std::function<void()>& before_move) {
  std::vector<Path> moved;
  try {
    file_.sync();
    do {
      if (!files_.get_status(path_).exists) continue;
      if (before_move) before_move();
      if (Path moved_path = move_to_backup(path_, files_); !moved_path.empty())
        moved.push_back(std::move(moved_path));
    } while (!file_.commit_if_free());
  } catch (const Error&) {
    if (!moved.empty()) files_.rename_if_free(moved.back(), path_);
    throw;
  }
  lock_.emplace(path_);
  std::optional<Path> backup_path;
  for (const Path& moved_path : moved) {
    if (replaceable_signature_ == read_signature(moved_path)) {
      files_.remove(moved_path);
    } else {
      backup_path = file_.get_target().parent_path() / moved_path.filename();
    }
  }
  if (backup_path) remove_oldest_backups();
  return backup_path;
}

void RecordingFile::remove_oldest_backups() try {
  std::vector<std::pair<std::filesystem::file_time_type, Path>> unfinished;
  for (const Path& path : list_backup_paths()) {
    const FileStatus status = files_.get_status(path);
    if (!status.is_write_protected && !detail::FileLock::is_locked(path) && is_unfinished(path)) {
      unfinished.emplace_back(status.modified, path);
    }
  }
  std::ranges::sort(unfinished);
  for (std::size_t index = 0; index + max_recording_backups < unfinished.size(); ++index) {
    files_.remove(unfinished[index].second);
  }
} catch (const Error&) {
  return;  // A failed cleanup must not stop the new recording.
}

void RecordingFile::confirm_ownership() {
  file_.sync();
  const auto is_own_file = [&](const Path& path) {
    return files_.get_status(path).is_file && read_signature(path) == own_signature_;
  };
  if (is_own_file(path_)) return;
  const auto make_conflict_error = [&](const std::string& detail) {
    return Error(ErrorKind::system, "another recorder has taken over this path, and " + detail,
                 "Use a distinct path for each recording", format_path(file_.get_target()));
  };
  for (const Path& backup_path : list_backup_paths()) {
    if (is_own_file(backup_path))
      throw make_conflict_error("this recording is now " + format_path(backup_path.filename()));
  }
  // If the path is free, the game has deliberately moved or removed the file.
  if (files_.get_status(path_).exists) throw make_conflict_error("this recording no longer exists");
}

}  // namespace mka
