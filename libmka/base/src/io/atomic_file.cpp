#include <array>
#include <atomic>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/file_lock.hpp>
#include <mka/internal/native_file.hpp>
#include <mka/save/file_system.hpp>
#include <random>

namespace mka {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_prefix = ".mka-";
constexpr std::string_view temporary_suffix = ".tmp";

/// The paths of the open temporary files, which a signal handler can read without a lock. The
/// thread that clears a slot owns its path.
std::array<std::atomic<const Path*>, 64> temporary_path_slots{};

/// Runs `work`, and rethrows its errors with `name` instead of the temporary file's name.
template <class Work>
void run_with_error_path(const std::string& name, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.kind(), error.cause(), error.next(), name);
  }
}

/// A rename requires only write permission on the directory, so this checks the file's own.
void require_replaceable(const Path& target, const std::string& name) {
  std::error_code ignored;
  const fs::file_status status = fs::status(to_native_path(target), ignored);
  if (!target.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(ErrorKind::system, "cannot replace a directory, pipe or device",
                "Name a regular file", name);
  }
  if (!is_write_protected(target)) return;
  throw Error(ErrorKind::system, "cannot replace a file that is write-protected",
              "Choose another name, or make the file writable", name);
}

}  // namespace

/// A random temporary path, registered with `remove_unfinished_files` for its lifetime.
class AtomicFile::TemporaryPath {
 public:
  explicit TemporaryPath(const Path& directory) {
    std::random_device random;
    path = directory /
           std::format("{}{:08x}{:08x}{}", temporary_prefix, random(), random(), temporary_suffix);
    auto copy = std::make_unique<const Path>(path);
    for (auto& slot : temporary_path_slots) {
      const Path* expected = nullptr;
      if (!slot.compare_exchange_strong(expected, copy.get())) continue;
      slot_ = &slot;
      registered_path_ = copy.release();
      break;
    }
  }
  ~TemporaryPath() {
    if (slot_ != nullptr && slot_->compare_exchange_strong(registered_path_, nullptr))
      delete registered_path_;
  }
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;

  Path path;

 private:
  std::atomic<const Path*>* slot_ = nullptr;
  const Path* registered_path_ = nullptr;
};

AtomicFile::AtomicFile(const Path& path, FileSystem& files)
    : files_(files), name_(format_path(path)) {
  run_with_error_path(name_, [&] {
    target_ = follow_links(path);
    require_replaceable(target_, name_);
    temporary_ = std::make_unique<TemporaryPath>(get_parent_directory(target_));
    file_ = files_.create(temporary_->path);
  });
  copy_file_permissions(target_, temporary_->path);
}

AtomicFile::~AtomicFile() {
  file_.reset();
  try {
    if (temporary_) files_.remove(temporary_->path);
  } catch (const Error&) {
    return;  // The original failure is the one to report.
  }
}

void AtomicFile::append(ByteSpan bytes) {
  run_with_error_path(name_, [&] { file_->append(bytes); });
}

void AtomicFile::sync() {
  run_with_error_path(name_, [&] { file_->sync(); });
}

void AtomicFile::commit() {
  run_with_error_path(name_, [&] {
    file_->sync();
    if (detail::FileLock::is_locked(target_)) {
      throw Error(ErrorKind::system, "cannot replace a recording that is still being written",
                  "Choose another name, or wait for its game to end");
    }
    files_.rename(temporary_->path, target_);
    temporary_.reset();
    files_.sync_directory(get_parent_directory(target_));
  });
}

bool AtomicFile::commit_if_free() {
  run_with_error_path(name_, [&] {
    file_->sync();
    if (!files_.rename_if_free(temporary_->path, target_)) return;
    temporary_.reset();
    files_.sync_directory(get_parent_directory(target_));
  });
  return !temporary_;
}

bool is_temporary_file(const Path& path) {
  const std::string name = format_path(path.filename());
  return name.starts_with(temporary_prefix) && name.ends_with(temporary_suffix);
}

void remove_unfinished_files() noexcept {
  // A signal handler can't free the paths. They stay reachable so that leak checkers ignore them.
  static constinit std::array<std::atomic<const Path*>, std::size(temporary_path_slots)> removed{};
  for (std::size_t index = 0; index < temporary_path_slots.size(); ++index) {
    const Path* path = temporary_path_slots[index].exchange(nullptr);
    if (path == nullptr) continue;
    remove_native_file(*path);
    removed[index].exchange(path);
  }
}

}  // namespace mka
