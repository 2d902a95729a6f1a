// Replaces libFuzzer's `main`, so that a finding can be reproduced with any compiler.

#include <cstdint>
#include <fstream>
#include <iterator>
#include <vector>

#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::ifstream file(path, std::ios::binary);
    mka::fuzz::require(file.is_open(), "an input could not be opened");
    const std::vector<std::uint8_t> input(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
