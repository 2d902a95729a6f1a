#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>

namespace mka::detail {

/// A mutex between processes, and between the objects of one process. It is an empty file that
/// exists while it is locked, and the system unlocks it when its process ends. Where the file can
/// be neither created nor locked, as in a read-only directory, it excludes nobody.
class LockFile {
 public:
  /// Waits for up to `timeout` while another `LockFile` holds `path`.
  explicit LockFile(const std::filesystem::path& path, std::chrono::milliseconds timeout = {});
  ~LockFile();
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;

  /// Returns whether another `LockFile` still held the path after the timeout.
  bool is_held_elsewhere() const { return is_held_elsewhere_; }

 private:
  /// Sets `handle_` if it locks the file. Returns false if another `LockFile` holds it.
  bool try_lock();

  std::filesystem::path path_;
  std::intptr_t handle_ = -1;
  unsigned fork_generation_;
  bool is_held_elsewhere_ = false;
};

}  // namespace mka::detail
