#pragma once

#include <mka/state/schema.hpp>
#include <string_view>

// An auxiliary table holds what the rows of a described table cannot: which of them are one object,
// or which keys of a multiset repeat. It is outside the fingerprint while it is empty, and comes
// after all other tables, so a file that lacks it has the same fingerprints and table indices.

namespace mka {

inline constexpr std::string_view sharing_list_name = "_shared";
inline constexpr std::string_view repeats_table_suffix = "._repeats";

/// Returns whether `table` is the list `OWNER@_shared`.
inline bool is_sharing_list(const TableInfo& table) {
  const std::string_view name = table.name;
  return table.kind == TableKind::described && name.ends_with(sharing_list_name) &&
         name.size() == table.owner.size() + 1 + sharing_list_name.size() && !table.owner.empty();
}

inline bool is_auxiliary(const TableInfo& table) {
  return is_sharing_list(table) ||
         (table.kind == TableKind::described && table.name.ends_with(repeats_table_suffix));
}

}  // namespace mka
