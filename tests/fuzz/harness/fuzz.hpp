#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

// A fuzzer is NAME.cpp, which defines `test_input`. Its seeds are the files that NAME.seeds.sh
// creates in the working directory, with `mka` on the path and the checkout in `MKA_SOURCE`.

namespace mka::fuzz {

/// Tests one input. Throwing `mka::Error` is valid for any input. Any other exception is a finding.
void test_input(std::span<const std::byte> input);

/// Prints `description` as a finding and aborts, unless `condition` is true.
void require(bool condition, std::string_view description);

/// Writes `bytes` to the file `name` in this process's temporary directory, and returns its path.
std::filesystem::path write_scratch_file(std::string_view name, std::span<const std::byte> bytes);

}  // namespace mka::fuzz
