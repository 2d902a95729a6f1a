// mka-modc: translates mods into one C++ file, for `mka_compile_mods`.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <mka/error.hpp>
#include <vector>

#include "wasm/translation.hpp"

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "Usage: mka-modc OUTPUT.cpp DIRECTORY...\n";
    return static_cast<int>(mka::ErrorKind::usage);
  }
  try {
    const std::vector<std::filesystem::path> directories(argv + 2, argv + argc);
    const std::string source =
        mka::mods::generate_ahead_of_time_source(mka::mods::read_all_mods(directories));
    if ((std::ofstream(argv[1], std::ios::binary) << source).flush()) return 0;
    throw mka::Error(mka::ErrorKind::system, "it can't be written", {}, argv[1]);
  } catch (const mka::Error& error) {
    std::cerr << "mka-modc: " << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
