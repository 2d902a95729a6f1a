#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "code.hpp"
#include "wasm/translation.hpp"

namespace mka::mods {

struct CompileOptions {
  std::chrono::milliseconds timeout = std::chrono::seconds(120);
  /// Whether to retry a compile for which the cache has recorded a timeout.
  bool retry_after_timeout = false;
  /// Called several times a second while waiting, with the elapsed time.
  std::function<void(std::chrono::milliseconds)> on_wait = {};
};

/// Loads the code of `translation` from the user's cache, and compiles it first on a cache miss.
/// Processes that load the same code share one compile. Throws `ErrorKind::system` on failure.
std::shared_ptr<const Code> compile_translation(const Translation& translation,
                                                const CompileOptions& options);

}  // namespace mka::mods
