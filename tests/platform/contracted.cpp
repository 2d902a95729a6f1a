#include <mka/detail/platform/float_check.hpp>

void check_contracted_floats() {
  mka::detail::require_deterministic_floats("contracted", mka::detail::has_exact_floats,
                                            mka::detail::has_exact_floats_with_fma);
}
