#pragma once

#include <filesystem>
#include <random>
#include <string>

namespace mka::test {

/// Creates a temporary directory, and removes it recursively on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::random_device random;
    do {
      root_ = std::filesystem::temp_directory_path() / ("mka-test-" + std::to_string(random()));
    } while (!std::filesystem::create_directory(root_));
  }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  std::filesystem::path get_path(const std::string& name) const { return root_ / name; }

 private:
  std::filesystem::path root_;
};

}  // namespace mka::test
