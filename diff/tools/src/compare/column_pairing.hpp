#pragma once

#include <array>
#include <cstddef>
#include <mka/diff/compare.hpp>
#include <mka/state/schema.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka::diff {

/// A column in the schema of side a, and in that of side b.
using ColumnPair = std::array<ColumnRef, 2>;

/// The columns of two schemas that a comparison covers, and those that it omits.
struct ColumnPairing {
  std::vector<ColumnPair> pairs;  ///< In the order of side a.
  std::vector<UnsharedColumn> unshared_columns;
  std::vector<std::string> ignored_columns;
  /// Whether a column of the game's own is shared, and whether one is also not ignored. The clock
  /// and other tables that MKA maintains do not count.
  bool has_shared_values = false;
  bool has_compared_values = false;

  bool is_complete() const { return unshared_columns.empty() && ignored_columns.empty(); }
};

/// Returns whether `name`, an entry of `CompareOptions::ignored_names`, covers a column of
/// `schema`.
bool covers_any_column(std::string_view name, const Schema& schema);

/// Pairs the columns of `a` and `b` whose cells have the same meaning, unless one of
/// `ignored_names` covers them.
ColumnPairing pair_shared_columns(const Schema& a, const Schema& b,
                                  std::span<const std::string> ignored_names);

}  // namespace mka::diff
