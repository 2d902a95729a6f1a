#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/native_file.hpp>
#include <mka/save/file_system.hpp>

namespace mka {
namespace {

namespace fs = std::filesystem;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const Path& path)
      : file_(path, NativeFile::Mode::read), size_(file_.size()) {}

  std::string get_name() const override { return format_path(file_.get_path()); }
  std::uint64_t size() const override { return size_; }

 private:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    if (buffer.size() < count) buffer.resize(count);
    const std::span destination = std::span(buffer).first(count);
    for (std::size_t total_read = 0; total_read < count;) {
      const std::size_t read_count =
          file_.read_some(offset + total_read, destination.subspan(total_read));
      if (read_count == 0) {
        throw Error(ErrorKind::system, "the file shrank while it was being read",
                    "Try again once nothing writes to it", get_name());
      }
      total_read += read_count;
    }
    return destination;
  }

  NativeFile file_;
  std::uint64_t size_;
};

class RealOutputFile final : public OutputFile {
 public:
  explicit RealOutputFile(const Path& path) : file_(path, NativeFile::Mode::create) {}

  void append(ByteSpan bytes) override {
    unsynced_bytes_ += bytes.size();
    while (!bytes.empty()) bytes = bytes.subspan(file_.write_some(bytes));
    if (unsynced_bytes_ < batch_bytes) return;
    file_.start_sync();
    unsynced_bytes_ = 0;
  }
  void sync() override { file_.sync(); }

 private:
  static constexpr std::size_t batch_bytes = std::size_t{2} << 20;

  NativeFile file_;
  std::size_t unsynced_bytes_ = 0;
};

class RealFileSystem final : public FileSystem {
 public:
  SourcePtr open(const Path& path) override {
    std::error_code ignored;
    const fs::file_status status = fs::status(to_native_path(path), ignored);
    if (fs::exists(status) && !fs::is_regular_file(status)) {
      throw Error(ErrorKind::system,
                  fs::is_directory(status) ? "this is a directory" : "this is a pipe or a device",
                  "Name a regular file", format_path(path));
    }
    return std::make_shared<FileSource>(path);
  }

  std::unique_ptr<OutputFile> create(const Path& path) override {
    return std::make_unique<RealOutputFile>(path);
  }
  void rename(const Path& from, const Path& to) override { rename_native_file(from, to); }
  bool rename_if_free(const Path& from, const Path& to) override {
    // The fallback is not atomic: it can overwrite a file that is created after its check.
    const std::optional<bool> renamed = rename_native_file_if_free(from, to);
    return renamed ? *renamed : FileSystem::rename_if_free(from, to);
  }
  void sync_directory(const Path& directory) override { sync_native_directory(directory); }

  void remove(const Path& path) override {
    std::error_code failure;
    fs::remove(to_native_path(path), failure);
    if (failure) throw_file_error("remove", path, failure);
  }

  std::vector<Path> list_files(const Path& directory) override {
    std::vector<Path> files = list_entries(directory);
    std::error_code ignored;
    std::erase_if(files, [&](const Path& path) {
      return !fs::is_regular_file(to_native_path(path), ignored);
    });
    return files;
  }
};

std::string_view suggest_next_step(std::error_code reason) {
  if (reason == std::errc::no_space_on_device) return "Free some space, or use another disk";
  if (reason == std::errc::file_too_large) {
    return "Raise the limit on file size ('ulimit -f'), or use a disk that supports larger files";
  }
  if (reason == std::errc::read_only_file_system) return "Write to another disk";
  if (reason == std::errc::no_such_file_or_directory) return "Check the path";
  return reason == std::errc::permission_denied ? "Check its permissions and its directory's" : "";
}

}  // namespace

void throw_file_error(std::string_view action, const Path& path, std::error_code reason) {
  const std::string cause = std::format("cannot {}: {}", action, reason.message());
  const std::string next_step(suggest_next_step(reason));
  if (reason == std::errc::permission_denied) {
    throw PermissionError(ErrorKind::system, cause, next_step, format_path(path));
  }
  throw Error(ErrorKind::system, cause, next_step, format_path(path));
}

Path follow_links(Path path) {
  constexpr int max_links = 40;
  std::error_code ignored;
  for (int link = 0; fs::is_symlink(path, ignored); ++link) {
    if (link == max_links) {
      throw_file_error("follow", path,
                       std::make_error_code(std::errc::too_many_symbolic_link_levels));
    }
    if (!can_follow_link(path)) {
      throw Error(ErrorKind::system,
                  "cannot write through another user's link in a shared directory",
                  "Choose another name", format_path(path));
    }
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

bool is_write_protected(const Path& path) {
  constexpr auto write_permissions =
      fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  std::error_code ignored;
  const fs::file_status status = fs::status(to_native_path(path), ignored);
  return fs::exists(status) &&
         ((status.permissions() & write_permissions) == fs::perms::none || !can_write_file(path));
}

std::vector<Path> FileSystem::list_entries(const Path& directory) {
  std::vector<Path> paths;
  std::error_code failure;
  for (fs::directory_iterator entry(to_native_path(directory), failure), end;
       !failure && entry != end; entry.increment(failure)) {
    paths.push_back(directory / entry->path().filename());
  }
  if (failure) throw_file_error("list", directory, failure);
  std::ranges::sort(paths);
  return paths;
}

FileStatus FileSystem::get_status(const Path& path) {
  std::error_code ignored;
  return {.exists = fs::exists(fs::symlink_status(to_native_path(path), ignored)),
          .is_file = fs::is_regular_file(to_native_path(path), ignored),
          .is_directory = fs::is_directory(to_native_path(path), ignored),
          .is_write_protected = is_write_protected(path),
          .modified = fs::last_write_time(to_native_path(path), ignored)};
}

bool FileSystem::rename_if_free(const Path& from, const Path& to) {
  if (get_status(to).exists) return false;
  rename(from, to);
  return true;
}

Path utf8_path(std::string_view text) { return {std::u8string(text.begin(), text.end())}; }

std::string format_path(const Path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

FileSystem& real_file_system() {
  // Never destroyed, since exit handlers and other threads use it while the process exits.
  static auto* const files = new RealFileSystem;
  return *files;
}

bool is_same_file(const Path& a, const Path& b) {
  std::error_code ignored;
  if (fs::equivalent(to_native_path(a), to_native_path(b), ignored)) return true;
  const auto resolve_path = [&](const Path& path) {
    return fs::weakly_canonical(fs::absolute(follow_links(path), ignored), ignored);
  };
  return !resolve_path(a).empty() && resolve_path(a) == resolve_path(b);
}

void require_distinct_files(const Path& input, const Path& output) {
  if (!is_same_file(input, output)) return;
  throw Error(ErrorKind::usage, "writing here would overwrite an input",
              "Choose another name for the output", format_path(output));
}

}  // namespace mka
