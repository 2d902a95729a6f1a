#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <cerrno>
#include <mka/internal/lock_file.hpp>
#include <mka/internal/native_file.hpp>
#include <mka/internal/process_events.hpp>
#include <thread>

namespace mka::detail {

LockFile::LockFile(const std::filesystem::path& path, std::chrono::milliseconds timeout)
    : path_(std::filesystem::absolute(path)), fork_generation_(get_fork_generation()) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!try_lock()) {
    is_held_elsewhere_ = std::chrono::steady_clock::now() >= deadline;
    if (is_held_elsewhere_) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

#ifdef _WIN32

bool LockFile::try_lock() {
  // A file whose deletion is pending denies access, as a read-only directory does, but not for
  // long.
  for (int attempt = 0; attempt < 20; ++attempt) {
    const HANDLE file = CreateFileW(to_native_path(path_).c_str(), GENERIC_READ | GENERIC_WRITE, 0,
                                    nullptr, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    const DWORD code = GetLastError();
    handle_ = reinterpret_cast<std::intptr_t>(file);
    if (file != INVALID_HANDLE_VALUE) return true;
    if (code != ERROR_ACCESS_DENIED) return code != ERROR_SHARING_VIOLATION;
    Sleep(1);
  }
  return true;
}

LockFile::~LockFile() {
  if (handle_ != -1) CloseHandle(reinterpret_cast<HANDLE>(handle_));
}

#else

bool LockFile::try_lock() {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  // Bounded, since a file system may lack stable inode numbers.
  for (int attempt = 0; attempt < 100; ++attempt) {
    int descriptor = ::open(path_.c_str(), flags | O_CREAT, 0666);
    // In a shared directory, `O_CREAT` may be denied for another user's file.
    if (descriptor < 0) descriptor = ::open(path_.c_str(), flags);
    if (descriptor < 0) return true;
    if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      ::close(descriptor);
      return false;
    }
    // The previous holder may have removed the file between `open` and `flock`.
    struct stat opened = {};
    struct stat named = {};
    if (::fstat(descriptor, &opened) != 0 ||
        (::stat(path_.c_str(), &named) == 0 && named.st_ino == opened.st_ino)) {
      handle_ = descriptor;
      return true;
    }
    ::close(descriptor);
  }
  return true;
}

LockFile::~LockFile() {
  if (handle_ == -1) return;
  const int descriptor = static_cast<int>(handle_);
  // A child of `fork` shares the lock. It must neither release it nor prolong it.
  if (fork_generation_ == get_fork_generation()) {
    ::unlink(path_.c_str());
    ::flock(descriptor, LOCK_UN);
  }
  ::close(descriptor);
}

#endif

}  // namespace mka::detail
