#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/definition.hpp>
#include <mka/state/snapshot.hpp>
#include <string>
#include <vector>

namespace mka::test {

/// A generated series of releases of one game, each with a few changes to its content or columns.
struct ReleaseHistory {
  std::vector<std::shared_ptr<const Definition>> releases;
  /// A migration depends on start values that this release introduced, and that the last one may
  /// not know. So a save from an earlier release may be rejected.
  std::size_t first_complete_release = 0;
  std::string description;
};

struct HistoryOptions {
  /// Adds migrations whose result depends on which rows exist or on their start values, and
  /// replacements that no migration names.
  bool has_row_dependent_changes = false;
  /// Each migration declares the rows and start values of the previous release. The changes are the
  /// same as without.
  bool has_declarations = false;
};

ReleaseHistory generate_release_history(std::uint32_t seed, std::size_t release_count,
                                        HistoryOptions options = {});
/// Returns a state of `release` in which every quantity differs from its start value.
Snapshot make_modified_state(const Definition& release);

}  // namespace mka::test
