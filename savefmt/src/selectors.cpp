#include "selectors.hpp"

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace mka {
namespace {

/// Returns "a.b" for the path "a.b.MEMBER", an empty path for "MEMBER", and otherwise nothing.
std::optional<std::string_view> strip_member_name(std::string_view path, std::string_view member) {
  if (path == member) return std::string_view();
  if (!path.ends_with("." + std::string(member))) return std::nullopt;
  return path.substr(0, path.size() - member.size() - 1);
}

/// Returns N for a `path` that starts with "VARIANT[N]".
std::optional<std::uint64_t> parse_alternative_index(std::string_view path,
                                                     std::string_view variant) {
  const std::string prefix = std::string(variant.empty() ? "value" : variant) + '[';
  if (!path.starts_with(prefix)) return std::nullopt;
  std::uint64_t index = 0;
  const auto result =
      std::from_chars(path.data() + prefix.size(), path.data() + path.size(), index);
  return result.ec == std::errc{} ? std::optional(index) : std::nullopt;
}

/// Returns whether the column at `path` is part of the optional at `optional`.
bool is_optional_member(std::string_view path, std::string_view optional, bool is_presence) {
  if (path == (optional.empty() ? "value" : optional)) return true;
  // Format 2 has no `is_presence`, so there an optional struct looks like a struct with a `has`.
  if (!is_presence || !path.starts_with(optional)) return false;
  return optional.empty() || path[optional.size()] == '.' || path[optional.size()] == '[';
}

}  // namespace

std::vector<Selector> find_selectors(const TableInfo& table) {
  std::vector<Selector> selectors;
  if (table.kind != TableKind::described) return selectors;
  for (std::size_t column = table.keys; column < table.columns.size(); ++column) {
    const ColumnInfo& info = table.columns[column];
    const auto variant =
        info.type == Type::u8 ? strip_member_name(info.name, "kind") : std::nullopt;
    const auto optional =
        info.type == Type::boolean ? strip_member_name(info.name, "has") : std::nullopt;
    if (!variant && !optional) continue;
    Selector selector{column};
    for (std::size_t other = column + 1; other < table.columns.size(); ++other) {
      const std::string& path = table.columns[other].name;
      if (optional && is_optional_member(path, *optional, info.is_presence)) {
        selector.dependents.push_back({other, 1});
      }
      if (const auto index = variant ? parse_alternative_index(path, *variant) : std::nullopt) {
        selector.dependents.push_back({other, *index});
      }
    }
    if (info.is_presence || !selector.dependents.empty()) selectors.push_back(std::move(selector));
  }
  return selectors;
}

bool is_pool_size(const Schema& schema, ColumnRef column) {
  const auto pool = strip_member_name(schema[column].name, "slots");
  return pool && (schema.find(*pool) ||
                  schema.find(schema.tables[column.table].name + '@' + std::string(*pool)));
}

}  // namespace mka
