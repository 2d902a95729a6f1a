#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "discovery.hpp"

namespace mka::mods {

/// A mod's validated and instrumented module, as WebAssembly and as C. Neither contains a name or
/// other text of the mod.
struct Translation {
  /// Exports the formulas in order, then the global with the `Trap` of an `unreachable`.
  std::vector<std::uint8_t> wasm;
  /// Valid as C and C++. Defines `image`, and the inline kernels `formula0`, `formula1` and so on.
  std::string c_source;
  std::vector<std::uint8_t> memory;
  std::vector<bool> writes_memory;  ///< For each formula.
};

/// Translates `mod`. Throws `ErrorKind::usage`, with the file and cause, if its module is invalid.
Translation translate_mod(const Mod& mod);

/// Returns C++ source that compiles `mods` into a program and registers them.
std::string generate_ahead_of_time_source(const std::vector<Mod>& mods);

}  // namespace mka::mods
