#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "migrate/migration_trace.hpp"

namespace mka::migrate {

/// Distinguishes a loop's conversion of a start cell from a write that is specific to its row.
///
/// In a `uniform_cells` probe all rows have the same input, so a conversion gives all of them the
/// same result. A write is the conversion if its result equals that of the column's other rows.
class LoopConversions {
 public:
  explicit LoopConversions(MigrationTrace uniform_trace);

  /// Returns whether `write`, of the real run, is the conversion by a loop over the table of `row`.
  bool is_conversion(const MigrationTrace::Write& write, const NamedRow& row) const;

 private:
  /// A cell's last value and its number of writes.
  using Result = std::pair<std::uint64_t, std::size_t>;
  /// The results of the rows that the migration doesn't request by name, for saved cells and then
  /// for start cells, followed by those of the requested rows' saved cells. Then the same for
  /// overwritten cells, whose last write may not be the loop's. The first set that is not empty is
  /// the reference.
  using ReferenceResults = std::array<std::set<Result>, 6>;

  void add_results(const MigrationTrace::Write& write, bool is_saved);

  MigrationTrace trace_;
  std::map<ColumnGroup, ReferenceResults> results_;
};

}  // namespace mka::migrate
