#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <vector>

namespace mka {

/// A column of a described table that selects which other columns exist in a row: the `kind` of a
/// variant, or the `has` of an optional. The cells of columns that it does not select are zero.
struct Selector {
  struct Dependent {
    std::size_t column = 0;
    std::uint64_t selected_by = 0;  ///< The selector's value for which `column` exists.
  };

  std::size_t column = 0;
  std::vector<Dependent> dependents = {};
};

/// Returns the selectors of `table`, which it recognises by the names that `attach` gives columns.
std::vector<Selector> find_selectors(const TableInfo& table);

/// Returns whether `column` is the slot count of a pool.
bool is_pool_size(const Schema& schema, ColumnRef column);

}  // namespace mka
