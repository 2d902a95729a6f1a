#pragma once

#include <span>

namespace mka::diff {

struct Redirection {
  const char* name = nullptr;
  void* replacement = nullptr;
  void** original = nullptr;  ///< Is set before any call can reach the replacement.
};

/// Applies `redirections` to this program and its loaded libraries by rewriting their import
/// tables. A function that the program defines itself is skipped. Returns false, and changes
/// nothing, in a static program or for an unsupported executable format.
bool redirect_imports(std::span<const Redirection> redirections);

}  // namespace mka::diff
