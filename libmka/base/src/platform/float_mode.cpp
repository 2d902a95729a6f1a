#include <mka/internal/platform/float_mode.hpp>

#ifdef MKA_X86_FLOAT_MODE
#include <xmmintrin.h>
#endif

namespace mka {

#ifdef MKA_X86_FLOAT_MODE

// On x86, <cfenv> takes hundreds of cycles, and MinGW's resets only the x87 unit. Reading the two
// control registers is quick, and they seldom need to be written.

namespace {

constexpr std::uint32_t default_sse = 0x1f80;
constexpr std::uint32_t sse_flags = 0x3f;  // Exception status flags, not part of the mode.
constexpr std::uint16_t default_x87 = 0x37f;

void set_sse(std::uint32_t mode) {
  if (((_mm_getcsr() ^ mode) & ~sse_flags) != 0) _mm_setcsr(mode);
}

// GCC and Clang do `long double`, and parts of the maths library, on the x87 unit.
#ifdef __GNUC__
std::uint16_t get_x87() {
  std::uint16_t mode = 0;
  asm volatile("fnstcw %0" : "=m"(mode));
  return mode;
}

void set_x87(std::uint16_t mode) {
  // Clears the status flags first, since a set flag traps when its exception is unmasked.
  if (get_x87() != mode) asm volatile("fnclex; fldcw %0" : : "m"(mode));
}
#else
std::uint16_t get_x87() { return default_x87; }
void set_x87(std::uint16_t /*mode*/) {}
#endif

}  // namespace

DefaultFloatMode::DefaultFloatMode() : sse_(_mm_getcsr()), x87_(get_x87()) {
  set_sse(default_sse);
  set_x87(default_x87);
}

DefaultFloatMode::~DefaultFloatMode() {
  set_sse(sse_);
  set_x87(x87_);
}

#else

DefaultFloatMode::DefaultFloatMode() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatMode::~DefaultFloatMode() { std::fesetenv(&saved_); }

#endif

}  // namespace mka
