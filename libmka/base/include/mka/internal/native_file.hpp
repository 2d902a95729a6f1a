#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <string_view>
#include <system_error>

// Wrappers for the file system calls, implemented in platform/posix.cpp and platform/windows.cpp.

namespace mka {

/// A system error whose reason is `std::errc::permission_denied`.
class PermissionError final : public Error {
 public:
  using Error::Error;
};

/// Throws a system error: "PATH: cannot ACTION: REASON".
[[noreturn]] void throw_file_error(std::string_view action, const Path& path,
                                   std::error_code reason);

/// Returns the file that a write to `path` would modify, following even dangling symbolic links.
/// Throws `ErrorKind::system` for a link that `can_follow_link` rejects.
Path follow_links(Path path);
/// Returns whether `path` exists and is not writable. A file without write permission bits is
/// protected even for root.
bool is_write_protected(const Path& path);
inline Path get_parent_directory(const Path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Returns `path` in the form that system calls require. On Windows, a long path gets a prefix.
Path to_native_path(const Path& path);

class NativeFile {
 public:
  enum class Mode : std::uint8_t { read, create };

  NativeFile(Path path, Mode mode);
  ~NativeFile();
  NativeFile(const NativeFile&) = delete;
  NativeFile& operator=(const NativeFile&) = delete;

  const Path& get_path() const { return path_; }
  std::uint64_t size() const;
  /// Both return the number of bytes transferred, which may be less than `bytes.size()`.
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> bytes) const;
  std::size_t write_some(ByteSpan bytes);
  /// Starts asynchronous writeback, which shortens the next `sync`.
  void start_sync() const;
  void sync() const;

 private:
  Path path_;
  std::intptr_t handle_;
};

void rename_native_file(const Path& from, const Path& to);
/// Renames `from` unless `to` exists, in which case it returns false. Returns nothing on any other
/// failure, as on a file system without hard links.
std::optional<bool> rename_native_file_if_free(const Path& from, const Path& to);
void sync_native_directory(const Path& directory);
/// Removes `path`, ignoring errors. Async-signal-safe.
void remove_native_file(const Path& path) noexcept;

bool can_write_file(const Path& file);
/// Applies Linux's `protected_symlinks` rule, which resolving `link` manually would bypass.
bool can_follow_link(const Path& link);
/// Copies the owner and permissions of `original` to the new file `created`, where permitted.
void copy_file_permissions(const Path& original, const Path& created);

}  // namespace mka
