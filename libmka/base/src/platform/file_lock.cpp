// The lock is a shared one on a byte past any real file's end, since some systems enforce locks on
// reads and writes. A probe tests whether an exclusive lock would conflict with it.

#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#endif

#include <array>
#include <atomic>
#include <cerrno>
#include <limits>
#include <mka/internal/file_lock.hpp>
#include <mka/internal/native_file.hpp>
#include <mka/internal/process_events.hpp>

namespace mka::detail {
namespace {

constexpr std::intptr_t no_lock_handle = -1;

enum class LockOperation : std::uint8_t { acquire, release, probe };

#ifdef _WIN32

std::intptr_t open_lock_handle(const Path& path) {
  return reinterpret_cast<std::intptr_t>(
      CreateFileW(to_native_path(path).c_str(), GENERIC_READ,
                  FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                  FILE_ATTRIBUTE_NORMAL, nullptr));
}

void close_lock_handle(std::intptr_t handle) { CloseHandle(reinterpret_cast<HANDLE>(handle)); }

/// Returns whether another lock conflicts.
bool apply_lock_operation(std::intptr_t handle, LockOperation operation) {
  const auto file = reinterpret_cast<HANDLE>(handle);
  OVERLAPPED range{};
  range.OffsetHigh = DWORD{1} << 30;
  if (operation != LockOperation::release) {
    const DWORD mode = operation == LockOperation::probe ? LOCKFILE_EXCLUSIVE_LOCK : 0;
    if (LockFileEx(file, mode | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &range) == 0)
      return GetLastError() == ERROR_LOCK_VIOLATION;
  }
  if (operation != LockOperation::acquire) UnlockFileEx(file, 0, 1, 0, &range);
  return false;
}

#else

std::intptr_t open_lock_handle(const Path& path) {
  return ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

void close_lock_handle(std::intptr_t handle) { ::close(static_cast<int>(handle)); }

/// Returns whether another lock conflicts.
bool apply_lock_operation(std::intptr_t handle, LockOperation operation) {
  const int descriptor = static_cast<int>(handle);
#ifdef F_OFD_SETLK
  struct flock range = {};
  range.l_type = F_UNLCK;
  if (operation == LockOperation::acquire) range.l_type = F_RDLCK;
  if (operation == LockOperation::probe) range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = std::numeric_limits<off_t>::max() - 1;
  range.l_len = 1;
  if (operation != LockOperation::probe) return ::fcntl(descriptor, F_OFD_SETLK, &range) != 0;
  return ::fcntl(descriptor, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
#else
  int mode = LOCK_UN;
  if (operation == LockOperation::acquire) mode = LOCK_SH;
  if (operation == LockOperation::probe) mode = LOCK_EX;
  return ::flock(descriptor, mode | LOCK_NB) != 0 && errno == EWOULDBLOCK;
#endif
}

#endif

/// The handles of all `FileLock`s, each plus 1, so that 0 is a free slot. It has no mutex, since a
/// child of `fork` reads it. A handle that finds no slot stays open in such a child.
std::array<std::atomic<std::intptr_t>, 1024> lock_handle_slots;

/// A child of `fork` shares the locks, and would prolong them after its parent's exit.
void close_inherited_lock_handles() {
  for (auto& slot : lock_handle_slots) {
    if (const std::intptr_t value = slot.exchange(0); value != 0) close_lock_handle(value - 1);
  }
}

void replace_lock_handle_slot(std::intptr_t old_handle, std::intptr_t new_handle) {
  [[maybe_unused]] static const bool is_registered = [] {
    add_fork_handlers(nullptr, nullptr, close_inherited_lock_handles);
    return true;
  }();
  for (auto& slot : lock_handle_slots) {
    std::intptr_t expected = old_handle + 1;
    if (slot.compare_exchange_strong(expected, new_handle + 1)) return;
  }
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path)
    : handle_(open_lock_handle(path)), fork_generation_(get_fork_generation()) {
  if (handle_ == no_lock_handle) return;
  replace_lock_handle_slot(no_lock_handle, handle_);
  apply_lock_operation(handle_, LockOperation::acquire);
}

FileLock::~FileLock() {
  // In a child of `fork`, the handle is already closed and the lock is the parent's.
  if (handle_ == no_lock_handle || fork_generation_ != get_fork_generation()) return;
  apply_lock_operation(handle_, LockOperation::release);
  replace_lock_handle_slot(handle_, no_lock_handle);
  close_lock_handle(handle_);
}

bool FileLock::is_locked(const std::filesystem::path& path) {
  const std::intptr_t handle = open_lock_handle(path);
  if (handle == no_lock_handle) return false;
  const bool has_conflict = apply_lock_operation(handle, LockOperation::probe);
  close_lock_handle(handle);
  return has_conflict;
}

}  // namespace mka::detail
