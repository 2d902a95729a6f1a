#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// WebAssembly functions for comparing the backends.

namespace mka::test {

/// A function with two parameters of type `input`, and a result of type `output`.
struct TestFunction {
  std::string label;
  std::string input;
  std::string output;
  std::string body;
};

/// Returns the bit patterns of the boundary values of `type`.
std::vector<std::uint64_t> get_edge_values(const std::string& type);

std::vector<TestFunction> make_numeric_functions();
/// Returns a function for each load and store instruction, over nonzero memory.
std::vector<TestFunction> make_memory_functions();
/// Returns instruction sequences that compilers are known to miscompile, then `count` random
/// numeric expressions and `count` random control-flow expressions.
std::vector<TestFunction> generate_functions(unsigned seed, unsigned count);

/// Writes a mod with a formula for each function.
void write_functions(const std::filesystem::path& directory,
                     const std::vector<TestFunction>& functions);

/// Returns the functions of the mod that is generated and compiled in when the tests are built.
inline std::vector<TestFunction> make_compiled_in_functions() { return generate_functions(1, 20); }

}  // namespace mka::test
