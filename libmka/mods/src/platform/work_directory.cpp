#include "platform/work_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <format>
#include <mka/error.hpp>
#include <string>
#include <system_error>

namespace mka::mods {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_directory_error(const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(ErrorKind::system, std::format("cannot create a directory in {}: {}",
                                             path.parent_path().string(), reason));
}

}  // namespace

std::unique_ptr<WorkDirectory> WorkDirectory::create_temporary() {
  std::error_code error_code;
  std::string name = fs::temp_directory_path(error_code) / "mka-XXXXXX";
  if (error_code) {
    throw Error(ErrorKind::system,
                "no cache directory or temporary directory is available: " + error_code.message());
  }
  if (mkdtemp(name.data()) == nullptr) throw_directory_error(name);
  return std::unique_ptr<WorkDirectory>(new WorkDirectory(name, -1));
}

std::unique_ptr<WorkDirectory> WorkDirectory::try_lock(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_directory_error(path);
  const fs::path lock_file = path / "lock";
  const int lock = open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock < 0 && errno == ENOENT) return nullptr;
  if (lock < 0) throw_directory_error(path);
  // The previous owner may have deleted the lock file since it was opened here.
  struct stat status{};
  if (flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &status) == 0 && status.st_nlink > 0) {
    return std::unique_ptr<WorkDirectory>(new WorkDirectory(path, lock));
  }
  close(lock);
  return nullptr;
}

WorkDirectory::~WorkDirectory() {
  // The lock file is removed last, since another process can then take over the directory.
  std::error_code error_code;
  for (fs::directory_iterator entry(path_, error_code), end; entry != end;
       entry.increment(error_code)) {
    if (entry->path().filename() != "lock") fs::remove_all(entry->path(), error_code);
  }
  fs::remove(path_ / "lock", error_code);
  fs::remove(path_, error_code);
  if (lock_ >= 0) close(lock_);
}

}  // namespace mka::mods
