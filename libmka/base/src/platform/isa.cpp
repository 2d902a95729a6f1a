#include <array>
#include <cstdlib>
#include <format>
#include <mka/detail/isa.hpp>
#include <mka/error.hpp>
#include <string>

namespace mka {
namespace {

Isa detect_widest_isa() {
#ifdef MKA_X86_DISPATCH
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2")) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? Isa::avx512 : Isa::avx2;
  }
#endif
  return Isa::baseline;
}

Isa select_isa() {
  const Isa widest = detect_widest_isa();
  const char* requested = std::getenv("MKA_ISA");
  if (requested == nullptr || *requested == '\0') return widest;
  std::string supported;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (get_isa_name(isa) == requested) return isa;
    supported.append(" ").append(get_isa_name(isa));
    if (isa == widest) break;
  }
  throw Error(ErrorKind::usage,
              std::format("MKA_ISA='{}' is unknown or unsupported on this CPU", requested),
              "Unset it, or use one of:" + supported);
}

}  // namespace

Isa get_active_isa() {
  static const Isa isa = select_isa();
  return isa;
}

bool detail::has_x86_fma() {
#ifdef MKA_X86_DISPATCH
  __builtin_cpu_init();
  return __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

std::string_view get_isa_name(Isa isa) {
  constexpr std::array names{"baseline", "avx2", "avx512"};
  return names[static_cast<std::size_t>(isa)];
}

}  // namespace mka
