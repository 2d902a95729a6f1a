#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "loaded_state.hpp"

namespace mka::view {

/// The filters and sort order for the rows of a table.
struct RowSelection {
  std::size_t table = 0;
  /// A row must match all filters. Each is "COLUMN OPERATOR VALUE", with one of = != < <= > >= and
  /// ~, which is a case-insensitive substring match. A reference also matches its target's name.
  std::vector<std::string> filters = {};
  std::string sort_column = {};  ///< Empty for row order. The sort is stable.
  bool is_descending = false;

  friend bool operator==(const RowSelection&, const RowSelection&) = default;
};

/// Returns the rows of `state` that match `selection`, sorted. Throws `ErrorKind::usage` for an
/// invalid filter.
Rows select_rows(const LoadedState& state, const RowSelection& selection, const Request& request);

/// Returns a filter that compares `column` with `raw`, such as "owner = 12v1".
std::string format_filter(const LoadedState& state, ColumnRef column, std::string_view comparison,
                          std::uint64_t raw);

/// Maps `raw` to an unsigned key with the numeric order of `type`. All NaNs are equal, and sort
/// last. Not for text values.
std::uint64_t compute_sort_key(Type type, std::uint64_t raw);

}  // namespace mka::view
