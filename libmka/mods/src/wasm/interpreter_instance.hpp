#pragma once

#include <wabt/binary-reader.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "trap.hpp"

// wabt's interpreter compiles only as C++17, so this header must too.

namespace mka::mods {

/// Validates the module in `bytes` while reading it, without building its intermediate
/// representation.
wabt::Result validate_binary(const void* bytes, std::size_t size,
                             const wabt::ReadBinaryOptions& options, wabt::Errors& errors);

/// One thread's instance of a translated module.
class InterpreterInstance {
 public:
  explicit InterpreterInstance(const std::vector<std::uint8_t>& wasm);
  ~InterpreterInstance();

  /// Runs `formula` for one row. `inputs` and `outputs` contain the values' bit patterns.
  Trap call(std::size_t formula, const std::uint64_t* inputs, std::uint64_t* outputs);
  void set_memory(const std::vector<std::uint8_t>& bytes);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mka::mods
