#pragma once

#include <filesystem>
#include <memory>
#include <utility>

namespace mka::mods {

/// A directory for the exclusive use of one compile. The destructor deletes it.
class WorkDirectory {
 public:
  /// Creates a directory in the system's temporary directory.
  static std::unique_ptr<WorkDirectory> create_temporary();
  /// Creates and locks the directory `path`. Returns null while another process has the lock. An
  /// interrupted process's directory is reused, so such directories don't accumulate.
  static std::unique_ptr<WorkDirectory> try_lock(const std::filesystem::path& path);

  WorkDirectory(const WorkDirectory&) = delete;
  WorkDirectory& operator=(const WorkDirectory&) = delete;
  ~WorkDirectory();

  const std::filesystem::path& get_path() const { return path_; }

 private:
  WorkDirectory(std::filesystem::path path, int lock) : path_(std::move(path)), lock_(lock) {}

  std::filesystem::path path_;
  int lock_;
};

}  // namespace mka::mods
