#pragma once

#include <cstddef>
#include <functional>
#include <mka/internal/state/unset_cells.hpp>
#include <vector>

#include "described_tables.hpp"

namespace mka::attached {

/// Returns the items of the container `source` in `owner`, in the container's order.
std::vector<void*> list_items(const layout::Table& source, void* owner);

/// Finds the items of a game's container that correspond to the rows of `table` in `state`.
struct ItemMatcher {
  const DescribedTable& described;
  std::size_t table;
  const StateView& state;
  const UnsetCells& unset;
  std::function<layout::Datum(std::size_t column, std::size_t row)> read_datum;

  /// Returns the item in `owner` for each row in `range`. Throws if a row has none.
  std::vector<void*> match(RowRange range, void* owner) const;
};

}  // namespace mka::attached
