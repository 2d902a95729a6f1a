#include <atomic>
#include <format>
#include <mka/catalog.hpp>
#include <mka/detail/isa.hpp>
#include <mka/detail/platform/float_check.hpp>
#include <mka/error.hpp>
#include <mka/internal/platform/float_mode.hpp>

namespace mka::detail {
namespace {

constexpr std::string_view unsafe_floats_cause =
    "is compiled with fast maths, fused multiply-add or x87 floats, which give other results on "
    "other machines";
constexpr std::string_view unsafe_floats_fix =
    "Compile it with -fno-fast-math -ffp-contract=off, or with /fp:precise";

bool passes_float_test(FloatTest test) {
  // Volatile, so that even link-time optimisation cannot constant-fold the expressions.
  static const volatile double numbers[] = {0.1, 10, 1e20};
  const DefaultFloatMode mode;
  return test(numbers[0], numbers[1], numbers[2]);
}

}  // namespace

void require_deterministic_floats(std::string_view routine, FloatTest baseline_test,
                                  FloatTest fma_test) {
  if (passes_float_test(baseline_test) && (!has_x86_fma() || passes_float_test(fma_test))) return;
  throw Error(ErrorKind::usage, std::format("'{}' {}", routine, unsafe_floats_cause),
              std::string(unsafe_floats_fix));
}

void warn_if_floats_unsafe(std::string_view game, FloatTest baseline_test) {
  static std::atomic<bool> has_warned = false;
  if (passes_float_test(baseline_test) || has_warned.exchange(true)) return;
  print_warning(std::format("the game '{}' {}. {}.", game, unsafe_floats_cause, unsafe_floats_fix));
}

}  // namespace mka::detail
