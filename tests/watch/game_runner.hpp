#pragma once

#include <boost/test/unit_test.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "cli/program.hpp"

namespace mka::test {

/// Prefixes a command so that its writes fail once a file has 20 blocks, as on a full disk.
inline const std::string limit_file_size = "ulimit -f 20; ";

/// Prefixes a command so that glibc overwrites all freed memory, which exposes a use after free.
inline const std::string poison_freed_memory =
    "env MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 ";

inline std::size_t count_occurrences(std::string_view text, std::string_view substring) {
  std::size_t count = 0;
  for (auto index = text.find(substring); index != std::string_view::npos;
       index = text.find(substring, index + 1)) {
    ++count;
  }
  return count;
}

struct GameRunner : ProgramFixture {
  /// Runs `command` and requires exit code 0.
  ProcessResult run_command(const std::string& command) const {
    ProcessResult result = run_shell(command);
    BOOST_TEST_REQUIRE(result.exit_code == 0,
                       command << ": " << result.exit_code << ", " << result.err);
    return result;
  }

  /// Runs a script of platform/game.cpp, recorded to `file`.
  ProcessResult record_script(const std::string& file, const std::string& script) const {
    return run_command("MKA_RECORD=" + file + " lifetime-game " + script);
  }

  /// Requires that the recording is finished.
  std::int64_t count_steps(const std::string& file) const {
    return run_json("info " + file).get_integer("steps");
  }
};

}  // namespace mka::test
