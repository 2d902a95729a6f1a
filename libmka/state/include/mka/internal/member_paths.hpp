#pragma once

#include <algorithm>
#include <mka/state/schema.hpp>
#include <string>
#include <string_view>

// Tests on the names of described columns and tables, such as "units@orders" and "stock[2].count".

namespace mka {

/// Returns whether `path` is `member`, or an element, a member or a list of it.
constexpr bool is_within_member(std::string_view path, std::string_view member) {
  return path.starts_with(member) &&
         (path == member || path.find_first_of(".[@", member.size()) == member.size());
}

inline std::size_t count_subscripts(std::string_view path) {
  return static_cast<std::size_t>(std::ranges::count(path, '['));
}

/// Returns the name of `table` without "OWNER@".
inline std::string get_list_name(const TableInfo& table) {
  return table.name.substr(table.owner.empty() ? 0 : table.owner.size() + 1);
}

/// Returns whether the key `column` has the name and type of one that counts a container's rows.
inline bool is_position_column(const ColumnInfo& column) {
  const std::string_view name = column.name;
  return column.type == Type::u32 && name.substr(0, name.find_last_not_of('_') + 1) == "position";
}

}  // namespace mka
