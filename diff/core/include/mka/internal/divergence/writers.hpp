#pragma once

#include <algorithm>
#include <cstddef>
#include <mka/diff/desync.hpp>
#include <optional>

#include <mka/internal/divergence/buckets.hpp>

namespace mka::diff {

/// Compares the writer lists in `step_digests`. If they first differ by an external write, sets it
/// in `desync` and moves its column to the front. Otherwise returns the index of the first
/// invocation with the same routine and a different result, provided that all earlier invocations
/// are equal.
std::optional<std::size_t> compare_writers(const Schema& schema, StepDigestPair step_digests,
                                           Desync& desync);

/// Moves the differing columns for which `test` holds to the front, in their order.
template <class Test>
void move_columns_to_front(Desync& desync, const Test& test) {
  std::stable_partition(desync.columns.begin(), desync.columns.end(), test);
}

}  // namespace mka::diff
