#include <mka/detail/platform/float_check.hpp>

void check_reordered_floats() {
  mka::detail::require_deterministic_floats("reordered", mka::detail::has_exact_floats,
                                            mka::detail::has_exact_floats_with_fma);
}
