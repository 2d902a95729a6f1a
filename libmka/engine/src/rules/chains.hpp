#pragma once

#include <mka/detail/rules.hpp>
#include <vector>

namespace mka {

/// Returns whether a system with `access` defers work to the end of its stage.
constexpr bool requires_outbox(AccessKind access) {
  using enum AccessKind;
  return access == send || access == reduce || access == emit || access == destroy ||
         access == write_keyed;
}

/// Returns the sequences of systems that can be fused, so that all run on a batch while it is in
/// cache, with the same result as unfused execution. The stages of `plan` must be assigned.
std::vector<std::vector<std::size_t>> find_chains(const Rules& rules, const Plan& plan);

}  // namespace mka
