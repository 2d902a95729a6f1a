#pragma once

#if (defined(__x86_64__) || defined(__i386__) || defined(_M_X64) || defined(_M_IX86)) && \
    !defined(MKA_STANDARD_ONLY)
#define MKA_X86_FLOAT_MODE
#include <cstdint>
#else
#include <cfenv>
#endif

namespace mka {

/// For its lifetime, the calling thread rounds to nearest, preserves subnormals and masks all
/// floating-point exceptions. The destructor restores the previous mode. It is cheap enough to wrap
/// every call of game code.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#ifdef MKA_X86_FLOAT_MODE
  std::uint32_t sse_;
  std::uint16_t x87_;
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace mka
