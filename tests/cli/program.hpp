#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "temporary_directory.hpp"

namespace mka::test {

/// The exit code and output of a process.
struct ProcessResult {
  int exit_code = 0;  ///< 128 and up for a signal.
  std::string out;
  std::string err;

  /// Returns whether `out` or `err` contains `text`.
  bool has_output(std::string_view text) const;

  // These read `out` as one JSON object. `key` is "step", or a path such as "files/0/verdict".
  bool has_key(const std::string& key) const;
  /// Returns a string value unquoted, and any other value serialized as JSON.
  std::string get_string(const std::string& key) const;
  std::int64_t get_integer(const std::string& key) const;
  std::size_t get_size(const std::string& key) const;
};

/// A fixture that runs the built `mka` in a temporary directory.
class ProgramFixture {
 public:
  ProgramFixture();

  /// Runs a line of `sh`, in which `mka` is the built program.
  ProcessResult run_shell(const std::string& line) const;
  ProcessResult run_mka(const std::string& arguments) const {
    return run_shell("mka " + arguments);
  }
  /// Runs `mka` with `arguments` and `--json`. Fails the test unless it exits with
  /// `expected_exit_code`.
  ProcessResult run_json(const std::string& arguments, int expected_exit_code = 0) const;

  std::filesystem::path get_path(const std::string& name) const {
    return root_.get_path("work") / name;
  }
  bool has_file(const std::string& name) const { return std::filesystem::exists(get_path(name)); }
  std::string read_file(const std::string& name) const;
  void write_file(const std::string& name, std::string_view bytes) const;

 private:
  TemporaryDirectory root_;
};

}  // namespace mka::test
