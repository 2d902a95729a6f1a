#pragma once

#include <cstddef>
#include <memory>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <string>
#include <utility>
#include <vector>

namespace mka::test {

/// Wraps the real file system, and fails the operation at `failing_operation_index`. A failing
/// append first writes half of its bytes. With `is_failure_permanent`, all later operations fail
/// too, as after a crash.
class FaultyFileSystem final : public FileSystem {
 public:
  std::size_t failing_operation_index = SIZE_MAX;
  bool is_failure_permanent = false;
  std::vector<std::string> operations;  ///< The operations so far, by name.

  bool has_failed() const { return operations.size() > failing_operation_index; }

  SourcePtr open(const Path& path) override { return begin_operation("open", path).open(path); }
  std::unique_ptr<OutputFile> create(const Path& path) override {
    return std::make_unique<File>(*this, path, begin_operation("create", path).create(path));
  }
  void rename(const Path& from, const Path& to) override {
    begin_operation("rename", to).rename(from, to);
  }
  void remove(const Path& path) override { begin_operation("remove", path).remove(path); }
  void sync_directory(const Path& directory) override {
    begin_operation("sync_folder", directory).sync_directory(directory);
  }
  std::vector<Path> list_files(const Path& directory) override {
    return begin_operation("list", directory).list_files(directory);
  }

 private:
  class File final : public OutputFile {
   public:
    File(FaultyFileSystem& owner, Path path, std::unique_ptr<OutputFile> real)
        : owner_(owner), path_(std::move(path)), real_(std::move(real)) {}

    void append(ByteSpan bytes) override {
      if (owner_.operations.size() == owner_.failing_operation_index)
        real_->append(bytes.first(bytes.size() / 2));
      owner_.begin_operation("append", path_);
      real_->append(bytes);
    }
    void sync() override {
      owner_.begin_operation("sync", path_);
      real_->sync();
    }

   private:
    FaultyFileSystem& owner_;
    Path path_;
    std::unique_ptr<OutputFile> real_;
  };

  FileSystem& begin_operation(const char* operation, const Path& path) {
    const bool should_fail =
        operations.size() == failing_operation_index || (is_failure_permanent && has_failed());
    operations.emplace_back(operation);
    if (should_fail)
      throw Error(ErrorKind::system, "No space left on device", {}, format_path(path));
    return real_file_system();
  }
};

}  // namespace mka::test
