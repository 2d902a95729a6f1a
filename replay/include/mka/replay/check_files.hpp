#pragma once

#include <cstddef>
#include <functional>
#include <mka/detail/save/check.hpp>
#include <mka/detail/save/newest.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <span>
#include <vector>

// Integrity checks of saves and recordings. They require no game code.

namespace mka {

struct CheckedFile {
  Path path;
  bool is_recording = false;
  CheckResult result = {};
};

struct CheckedFiles {
  std::vector<CheckedFile> files;
  std::vector<Path> skipped;    ///< Unrelated files in a directory.
  std::vector<Path> leftovers;  ///< Temporary files of unfinished writes.
  bool has_directory = false;
  /// The campaigns of the saves in directories, most recently played last. They index `files`.
  std::vector<Campaign> campaigns;

  /// Returns the newest valid save of the most recently played campaign that has one, or null.
  const CheckedFile* newest_good() const;
};

/// Returns whether both the extension and the first bytes of `path` rule out a save or recording.
bool is_unrelated_file(const Path& path, FileSystem& files = real_file_system());

/// Checks the save or recording at `path`. An I/O error gives the status `unreadable`.
CheckedFile check_file(const Path& path, Workers& workers, FileSystem& files = real_file_system());

/// Checks each file in `paths`, and the saves and recordings directly in each directory. Calls
/// `on_file` after each check. Throws `ErrorKind::usage` if a directory contains no such file.
CheckedFiles check_files(std::span<const Path> paths, Workers& workers,
                         const std::function<void(const CheckedFile&)>& on_file = {},
                         FileSystem& files = real_file_system());

}  // namespace mka
