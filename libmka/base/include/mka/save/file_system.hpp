#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mka/save/bytes.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

using Path = std::filesystem::path;

/// Paths are UTF-8 in arguments, messages and JSON, on Windows too.
Path utf8_path(std::string_view text);
std::string format_path(const Path& path);

/// An unbuffered output file: appended bytes survive a process crash. The destructor closes it.
class OutputFile : public ByteSink {
 public:
  /// Flushes the appended bytes to the disk, so that they survive a power failure.
  virtual void sync() = 0;
};

struct FileStatus {
  bool exists = false;   ///< True for a dangling symbolic link too.
  bool is_file = false;  ///< A regular file. This and the later fields follow links.
  bool is_directory = false;
  bool is_write_protected = false;
  std::filesystem::file_time_type modified = {};
};

/// The interface for all of MKA's file operations, so that tests can inject failures. A failure
/// throws `ErrorKind::system` and names the file.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Opens the regular file `path` for reading.
  virtual SourcePtr open(const Path& path) = 0;
  /// Creates the file `path`. Fails if it exists.
  virtual std::unique_ptr<OutputFile> create(const Path& path) = 0;
  /// Atomically renames `from`, replacing any file at `to`. An `OutputFile` that is open on `from`
  /// stays usable.
  virtual void rename(const Path& from, const Path& to) = 0;
  /// Removes `path`. Succeeds if it doesn't exist.
  virtual void remove(const Path& path) = 0;
  /// Flushes the entries of `directory` to the disk, so that they survive a power failure.
  virtual void sync_directory(const Path& directory) = 0;
  /// Returns the regular files directly in `directory`, sorted.
  virtual std::vector<Path> list_files(const Path& directory) = 0;
  /// Returns all entries directly in `directory`, sorted. By default, queries the operating system.
  virtual std::vector<Path> list_entries(const Path& directory);
  /// Returns the status of `path`, and reports an inaccessible path as missing. By default, queries
  /// the operating system.
  virtual FileStatus get_status(const Path& path);
  /// Calls `rename` unless `to` exists, and returns whether it did. The default implementation is
  /// not atomic; that of `real_file_system()` is, where the file system allows it.
  virtual bool rename_if_free(const Path& from, const Path& to);
};

FileSystem& real_file_system();

/// Returns whether `a` and `b` resolve to the same file, which need not exist yet.
bool is_same_file(const Path& a, const Path& b);
/// Throws a usage error if writing `output` would replace `input`.
void require_distinct_files(const Path& input, const Path& output);

/// Writes to a temporary file beside `path`. An existing file is unchanged until `commit`, and the
/// destructor removes an uncommitted temporary file. The new file gets the old one's owner and
/// permissions. A write-protected target is rejected. A symbolic link at `path` is followed, unless
/// another user created it in a shared directory such as /tmp.
class AtomicFile final : public OutputFile {
 public:
  explicit AtomicFile(const Path& path, FileSystem& files = real_file_system());
  ~AtomicFile() override;
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void append(ByteSpan bytes) override;
  void sync() override;
  /// Syncs the file, renames it to the target, and syncs the directory. `append` remains usable.
  void commit();
  /// Commits and returns true, or returns false if the target exists.
  [[nodiscard]] bool commit_if_free();
  /// Returns the final path, with symbolic links resolved.
  const Path& get_target() const { return target_; }

 private:
  class TemporaryPath;

  FileSystem& files_;
  std::string name_;
  Path target_;
  std::unique_ptr<TemporaryPath> temporary_;
  std::unique_ptr<OutputFile> file_;
};

/// Returns whether `path` is named like a temporary file of `AtomicFile`, which a crash can leave.
bool is_temporary_file(const Path& path);
/// Removes this process's temporary files. Intended for the handler of a fatal signal.
void remove_unfinished_files() noexcept;

}  // namespace mka
