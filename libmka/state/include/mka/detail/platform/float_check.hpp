#pragma once

#include <mka/detail/platform/compiler.hpp>
#include <string_view>

// Detects whether the including file is compiled with floating-point options that give different
// results on other machines. No compiler has a macro for contraction, so this evaluates sample
// expressions. The functions are static, so that each translation unit tests its own options.

namespace mka::detail {

/// Called with 0.1, 10 and 1e20. Returns whether the sample expressions have their IEEE 754
/// results.
using FloatTest = bool (*)(double tenth, double ten, double huge);

[[maybe_unused]] static bool has_exact_floats([[maybe_unused]] double tenth,
                                              [[maybe_unused]] double ten,
                                              [[maybe_unused]] double huge) {
#if defined(MKA_ALLOW_UNSAFE_FLOATS)
  return true;
#elif defined(__FAST_MATH__) || defined(_M_FP_FAST) || defined(_M_FP_CONTRACT) || \
    defined(__NO_SIGNED_ZEROS__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
  return false;
#else
  const bool is_fused = tenth * ten - 1 != 0;
  const bool is_reordered = (huge + ten) - huge != 0;
  const bool uses_reciprocal = ten / 3 != 0x1.aaaaaaaaaaaabp+1;
  return !is_fused && !is_reordered && !uses_reciprocal;
#endif
}

/// Runs `has_exact_floats` compiled with FMA enabled, as the engine's widest variant of a system
/// is.
#ifdef MKA_X86_DISPATCH
[[maybe_unused]] MKA_FLATTEN MKA_TARGET("fma")
#else
[[maybe_unused]]
#endif
    static bool has_exact_floats_with_fma(double tenth, double ten, double huge) {
  return has_exact_floats(tenth, ten, huge);
}

/// Throws `ErrorKind::usage`, naming `routine`, if a test fails. `fma_test` runs only on a CPU with
/// FMA.
void require_deterministic_floats(std::string_view routine, FloatTest baseline_test,
                                  FloatTest fma_test);
/// Prints a warning, once per process, if `baseline_test` fails. It is not an error, since a game
/// with its own engine chooses its compiler options, and may use MKA to diagnose them.
void warn_if_floats_unsafe(std::string_view game, FloatTest baseline_test);

}  // namespace mka::detail
