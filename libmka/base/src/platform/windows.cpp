#ifdef _WIN32

#include <windows.h>

#include <algorithm>
#include <cstring>
#include <mka/internal/native_file.hpp>
#include <string>
#include <utility>

namespace mka {
namespace {

// Sharing deletion lets a file be renamed while it is open.
constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

void require_success(BOOL is_success, std::string_view action, const Path& path) {
  if (is_success) return;
  throw_file_error(action, path, {static_cast<int>(GetLastError()), std::system_category()});
}

HANDLE to_handle(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

DWORD clamp_transfer_size(std::size_t size) {
  return static_cast<DWORD>(std::min<std::size_t>(size, std::size_t{1} << 30));
}

/// Fails while another process, such as a virus scanner, holds `path` without sharing deletion.
HANDLE open_for_rename(const Path& path) {
  return CreateFileW(path.c_str(), DELETE | SYNCHRONIZE, share_all, nullptr, OPEN_EXISTING,
                     FILE_FLAG_WRITE_THROUGH, nullptr);
}

/// The delays between attempts double up to this, and add up to two seconds.
constexpr DWORD max_retry_delay_ms = 1'024;

/// Unlike `MoveFileExW`, this can replace a file that is open: its readers keep the old one. It
/// needs Windows 10 and NTFS.
bool rename_with_posix_semantics(const Path& from, const Path& to) {
  // FILE_RENAME_INFO with its newer flags, which not every set of headers has.
  struct Request {
    DWORD flags;
    HANDLE root_directory;
    DWORD name_bytes;
    WCHAR name[1];
  };
  constexpr DWORD replace_with_posix_semantics = 3;
  constexpr int file_rename_info_ex = 22;

  const std::wstring name = std::filesystem::absolute(to).native();
  const auto name_bytes = static_cast<DWORD>(name.size() * sizeof(WCHAR));
  const Request header{replace_with_posix_semantics, nullptr, name_bytes, {}};
  Bytes request(sizeof header + name_bytes);
  std::memcpy(request.data(), &header, sizeof header);
  std::memcpy(request.data() + offsetof(Request, name), name.c_str(), name_bytes + sizeof(WCHAR));

  const HANDLE file = open_for_rename(from);
  if (file == INVALID_HANDLE_VALUE) return false;
  const BOOL is_renamed =
      SetFileInformationByHandle(file, static_cast<FILE_INFO_BY_HANDLE_CLASS>(file_rename_info_ex),
                                 request.data(), static_cast<DWORD>(request.size()));
  CloseHandle(file);
  return is_renamed != 0;
}

/// Fallback without POSIX semantics: renames `to` to NAME.mka-NUMBER.old, and then `from` to `to`.
/// This is not atomic, and the old file remains until its last reader closes it.
bool rename_via_backup(const Path& from, const Path& to) {
  // If it is `from` that is in use, moving `to` would only leave the name without a file.
  const HANDLE source = open_for_rename(from);
  if (source == INVALID_HANDLE_VALUE) return false;
  CloseHandle(source);
  const Path backup = to_native_path(to.native() + from.stem().native() + L".old");
  if (MoveFileExW(to.c_str(), backup.c_str(), MOVEFILE_WRITE_THROUGH) == 0) return false;
  for (DWORD delay_ms = 1;; delay_ms *= 2) {
    if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH) != 0) {
      DeleteFileW(backup.c_str());
      return true;
    }
    if (MoveFileExW(backup.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH) != 0) return false;
    if (delay_ms > max_retry_delay_ms) {
      throw Error(ErrorKind::system,
                  "cannot replace it, or move the old file back from " + format_path(backup),
                  "Rename that file to get the old contents back", format_path(to));
    }
    Sleep(delay_ms);
  }
}

/// Returns whether `reason` is an error that a virus scanner or cloud sync causes by holding a
/// file.
bool is_in_use(DWORD reason) {
  return reason == ERROR_ACCESS_DENIED || reason == ERROR_SHARING_VIOLATION ||
         reason == ERROR_LOCK_VIOLATION;
}

}  // namespace

Path to_native_path(const Path& path) {
  // A directory's path must leave space for an 8.3 file name within `MAX_PATH`.
  constexpr std::size_t max_unprefixed_length = MAX_PATH - 13;
  const std::wstring prefix = LR"(\\?\)";
  std::error_code ignored;
  // Windows doesn't normalize a prefixed path, so it must be absolute and use only backslashes.
  const std::wstring absolute_path = std::filesystem::absolute(path, ignored).native();
  if (absolute_path.size() <= max_unprefixed_length || absolute_path.starts_with(prefix))
    return path;
  return absolute_path.starts_with(LR"(\\)") ? prefix + L"UNC" + absolute_path.substr(1)
                                             : prefix + absolute_path;
}

NativeFile::NativeFile(Path path, Mode mode) : path_(std::move(path)) {
  const bool is_reading = mode == Mode::read;
  const HANDLE handle = CreateFileW(
      to_native_path(path_).c_str(), is_reading ? GENERIC_READ : GENERIC_WRITE, share_all, nullptr,
      is_reading ? OPEN_EXISTING : CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  require_success(handle != INVALID_HANDLE_VALUE, is_reading ? "open" : "create", path_);
  handle_ = reinterpret_cast<std::intptr_t>(handle);
}

NativeFile::~NativeFile() { CloseHandle(to_handle(handle_)); }

std::uint64_t NativeFile::size() const {
  LARGE_INTEGER size{};
  require_success(GetFileSizeEx(to_handle(handle_), &size), "read", path_);
  return static_cast<std::uint64_t>(size.QuadPart);
}

std::size_t NativeFile::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD byte_count = 0;
  require_success(ReadFile(to_handle(handle_), bytes.data(), clamp_transfer_size(bytes.size()),
                           &byte_count, &position) ||
                      GetLastError() == ERROR_HANDLE_EOF,
                  "read", path_);
  return byte_count;
}

std::size_t NativeFile::write_some(ByteSpan bytes) {
  DWORD byte_count = 0;
  require_success(WriteFile(to_handle(handle_), bytes.data(), clamp_transfer_size(bytes.size()),
                            &byte_count, nullptr),
                  "write", path_);
  return byte_count;
}

void NativeFile::start_sync() const {}

void NativeFile::sync() const {
  require_success(FlushFileBuffers(to_handle(handle_)), "sync", path_);
}

void rename_native_file(const Path& from, const Path& to) {
  const Path source = to_native_path(from);
  const Path target = to_native_path(to);
  for (DWORD wait = 1;; wait *= 2) {
    if (MoveFileExW(source.c_str(), target.c_str(),
                    MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0) {
      return;
    }
    require_success(is_in_use(GetLastError()) && wait <= max_retry_delay_ms, "replace", to);
    if (rename_with_posix_semantics(source, target) || rename_via_backup(source, target)) return;
    Sleep(wait);
  }
}

std::optional<bool> rename_native_file_if_free(const Path& from, const Path& to) {
  const Path source = to_native_path(from);
  const Path target = to_native_path(to);
  if (MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_WRITE_THROUGH) != 0) return true;
  const DWORD reason = GetLastError();
  if (reason == ERROR_ALREADY_EXISTS || reason == ERROR_FILE_EXISTS) return false;
  return std::nullopt;
}

void remove_native_file(const Path& path) noexcept { DeleteFileW(to_native_path(path).c_str()); }

// On Windows, the rename checks the old file's permissions, and the new file inherits the
// directory's.
bool can_write_file(const Path& /*file*/) { return true; }
bool can_follow_link(const Path& /*link*/) { return true; }
void copy_file_permissions(const Path& /*original*/, const Path& /*created*/) {}

// Windows cannot sync a directory. Renames use `MOVEFILE_WRITE_THROUGH` instead.
void sync_native_directory(const Path& /*directory*/) {}

}  // namespace mka

#endif
