#pragma once

#include <cstdint>
#include <span>

// The interface between the engine and the code that `mka_compile_mods` generates. See
// docs/modding.md.

namespace mka::core {

/// Runs a formula on `count` rows. `cells` has a pointer for each input, then for each output, and
/// `rows` has the row indices for each input that follows a reference. Returns `UINT32_MAX` on
/// success, or `16 * row + trap` for the first row that trapped.
using Kernel = std::uint32_t (*)(std::uint32_t count, void* const* cells,
                                 const std::uint32_t* const* rows, std::uint8_t* memory);

struct CompiledFormula {
  Kernel kernel = nullptr;
  /// If true, `kernel` requires a copy of the mod's memory, which it restores before it returns.
  bool writes_memory = false;
};

struct CompiledMod {
  std::uint64_t hash = 0;
  std::span<const std::uint8_t> manifest;
  std::span<const std::uint8_t> memory;
  std::span<const CompiledFormula> formulas;
};

/// Registers `mod`; call it before `main`. Returns true, so that it can initialise a global.
bool register_compiled_mod(const CompiledMod& mod);

}  // namespace mka::core
