#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <mka/error.hpp>

#include "fuzz.hpp"

namespace mka::fuzz {
namespace {

struct ScratchDirectory {
  std::string path = std::filesystem::temp_directory_path() / "mka-fuzz-XXXXXX";

  ScratchDirectory() {
    require(mkdtemp(path.data()) != nullptr, "cannot create the scratch directory");
  }
  ~ScratchDirectory() { std::filesystem::remove_all(path); }
};

}  // namespace

void require(bool condition, std::string_view description) {
  if (condition) return;
  std::cerr << "Finding: " << description << '\n';
  std::abort();
}

std::filesystem::path write_scratch_file(std::string_view name, std::span<const std::byte> bytes) {
  static const ScratchDirectory directory;
  auto path = std::filesystem::path(directory.path) / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()),
             static_cast<std::streamsize>(bytes.size()));
  require(file.flush().good(), "the scratch file could not be written");
  return path;
}

}  // namespace mka::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    mka::fuzz::test_input(std::as_bytes(std::span(data, size)));
  } catch (const mka::Error& error) {
    mka::fuzz::require(!error.cause().empty(), "an error has an empty cause");
  }
  return 0;
}
