#pragma once

#include <cstdint>
#include <mka/detail/platform/compiler.hpp>
#include <string_view>

namespace mka {

enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// Returns the widest instruction set that this CPU supports, or the one that the environment
/// variable `MKA_ISA` names. Throws `ErrorKind::usage` if that one is unknown or unsupported.
Isa get_active_isa();
std::string_view get_isa_name(Isa isa);

namespace detail {
/// Returns whether this is an x86 CPU with fused multiply-add. Returns false without
/// `MKA_X86_DISPATCH`.
bool has_x86_fma();

template <class Loop>
MKA_FLATTEN void run_flattened(const Loop& loop) {
  loop();
}
#ifdef MKA_X86_DISPATCH
template <class Loop>
MKA_FLATTEN MKA_TARGET("avx2,bmi,bmi2,popcnt") void run_avx2(const Loop& loop) {
  loop();
}
template <class Loop>
MKA_FLATTEN MKA_TARGET("avx512f,avx512dq,avx512bw,avx512vl,bmi,bmi2,popcnt") void run_avx512(
    const Loop& loop) {
  loop();
}
#endif
}  // namespace detail

/// Compiles `loop` and its inlinable callees once per instruction set, and runs the active variant.
template <class Loop>
void run_with_active_isa(const Loop& loop) {
#ifdef MKA_X86_DISPATCH
  switch (get_active_isa()) {
    case Isa::avx512:
      return detail::run_avx512(loop);
    case Isa::avx2:
      return detail::run_avx2(loop);
    case Isa::baseline:
      break;
  }
  // Baseline CPUs are rare, so a third flattened copy is not worth its compile time.
  loop();
#else
  detail::run_flattened(loop);
#endif
}

}  // namespace mka
