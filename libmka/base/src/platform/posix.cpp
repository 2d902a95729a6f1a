#ifndef _WIN32

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mka/detail/platform/compiler.hpp>
#include <mka/internal/native_file.hpp>
#include <utility>

namespace mka {
namespace {

/// Returns the result of `call`, retrying on `EINTR`. Throws on any other error.
template <class Call>
auto call_or_throw(std::string_view action, const Path& path, const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw_file_error(action, path, {errno, std::generic_category()});
  }
}

}  // namespace

Path to_native_path(const Path& path) { return path; }

NativeFile::NativeFile(Path path, Mode mode) : path_(std::move(path)) {
  const int flags = mode == Mode::read ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL;
  handle_ = call_or_throw(mode == Mode::read ? "open" : "create", path_,
                          [&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); });
}

NativeFile::~NativeFile() { ::close(static_cast<int>(handle_)); }

std::uint64_t NativeFile::size() const {
  struct stat status = {};
  call_or_throw("read", path_, [&] { return ::fstat(static_cast<int>(handle_), &status); });
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t NativeFile::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  return static_cast<std::size_t>(call_or_throw("read", path_, [&] {
    return ::pread(static_cast<int>(handle_), bytes.data(), bytes.size(),
                   static_cast<off_t>(offset));
  }));
}

std::size_t NativeFile::write_some(ByteSpan bytes) {
  return static_cast<std::size_t>(call_or_throw("write", path_, [&] {
    return ::write(static_cast<int>(handle_), bytes.data(), bytes.size());
  }));
}

void NativeFile::start_sync() const {
#ifdef MKA_LINUX
  // Only a hint: a failed write is still reported by the sync that follows.
  ::sync_file_range(static_cast<int>(handle_), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

void NativeFile::sync() const {
#ifdef F_FULLFSYNC
  if (::fcntl(static_cast<int>(handle_), F_FULLFSYNC) == 0) return;
#endif
  // EINVAL means that the file system doesn't support `fsync`.
  call_or_throw("sync", path_, [&] {
    return ::fsync(static_cast<int>(handle_)) == 0 || errno == EINVAL ? 0 : -1;
  });
}

void rename_native_file(const Path& from, const Path& to) {
  call_or_throw("replace", to, [&] { return std::rename(from.c_str(), to.c_str()); });
}

std::optional<bool> rename_native_file_if_free(const Path& from, const Path& to) {
  if (::link(from.c_str(), to.c_str()) != 0)
    return errno == EEXIST ? std::optional(false) : std::nullopt;
  remove_native_file(from);
  return true;
}

void sync_native_directory(const Path& directory) {
  // A directory without read permission cannot be opened, and so cannot be synced.
  if (::faccessat(AT_FDCWD, directory.c_str(), R_OK, AT_EACCESS) != 0 && errno == EACCES) return;
  NativeFile(directory, NativeFile::Mode::read).sync();
}

void remove_native_file(const Path& path) noexcept { ::unlink(path.c_str()); }

bool can_write_file(const Path& file) {
  return ::faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) == 0 || errno != EACCES;
}

bool can_follow_link(const Path& link) {
  struct stat link_status = {};
  struct stat directory = {};
  if (::lstat(link.c_str(), &link_status) != 0 ||
      ::stat(get_parent_directory(link).c_str(), &directory) != 0) {
    return false;
  }
  const bool is_shared = (directory.st_mode & S_ISVTX) != 0 && (directory.st_mode & S_IWOTH) != 0;
  return !is_shared || link_status.st_uid == ::geteuid() || link_status.st_uid == directory.st_uid;
}

void copy_file_permissions(const Path& original, const Path& created) {
  struct stat original_status = {};
  if (::stat(original.c_str(), &original_status) != 0) return;
  // The directory's owner could replace the file, so this uses a descriptor, and modifies only an
  // empty file with one link.
  const int file = ::open(created.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  struct stat created_status = {};
  if (::fstat(file, &created_status) == 0 && S_ISREG(created_status.st_mode) &&
      created_status.st_nlink == 1 && created_status.st_size == 0) {
    ::fchmod(file, original_status.st_mode & 0777);
    // Only root may change the owner. Other users may still set the group.
    [[maybe_unused]] const bool is_owner_copied =
        ::fchown(file, original_status.st_uid, original_status.st_gid) == 0 ||
        ::fchown(file, static_cast<uid_t>(-1), original_status.st_gid) == 0;
  }
  ::close(file);
}

}  // namespace mka

#endif
