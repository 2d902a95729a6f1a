#pragma once

#include <cstdint>
#include <filesystem>

namespace mka::detail {

/// An advisory lock that tells all processes that a file is still being written. It follows the
/// file through renames, and the system releases it when its process ends. It does not restrict
/// reading or writing. On a file system without locks it has no effect.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  /// Returns whether a `FileLock` of any process exists for the file at `path`.
  static bool is_locked(const std::filesystem::path& path);

 private:
  std::intptr_t handle_;
  unsigned fork_generation_;
};

}  // namespace mka::detail
