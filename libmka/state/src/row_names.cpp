#include <algorithm>
#include <mka/definition.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/state/rows.hpp>
#include <unordered_map>

namespace mka {

std::span<const std::string> get_target_row_names(const Schema& schema, const ColumnInfo& column) {
  const auto target = column.target.empty() ? std::nullopt : schema.find(column.target);
  if (!target) return {};
  return schema.tables[*target].row_names;
}

std::optional<std::string_view> find_target_row_name(const Schema& schema, const ColumnInfo& column,
                                                     std::uint64_t raw) {
  const auto names = get_target_row_names(schema, column);
  const auto row = find_referenced_row(column.type, raw);
  if (!row || *row >= names.size()) return std::nullopt;
  return names[*row];
}

std::optional<std::uint64_t> parse_target_name(const Schema& schema, const ColumnInfo& column,
                                               std::string_view name) {
  const auto target = schema.find(column.target);
  const auto row = target ? schema.tables[*target].find_row_by_name(name) : std::nullopt;
  return row ? std::optional(make_row_reference(column.type, *row)) : std::nullopt;
}

bool are_names_different(std::span<const std::string> a, std::span<const std::string> b) {
  return !a.empty() && !b.empty() && !std::ranges::equal(a, b);
}

std::vector<std::size_t> match_names(std::span<const std::string> a,
                                     std::span<const std::string> b) {
  std::unordered_map<std::string_view, std::size_t> rows_by_name;
  for (std::size_t row = 0; row < b.size(); ++row) rows_by_name.emplace(b[row], row);
  std::vector<std::size_t> match;
  match.reserve(a.size());
  for (const std::string& name : a) {
    const auto found = rows_by_name.find(name);
    match.push_back(found == rows_by_name.end() ? no_row : found->second);
  }
  return match;
}

std::optional<std::size_t> Definition::find_successor_row(
    const TableInfo& table, std::string_view row, std::span<const RowSuccessor> overrides) const {
  // Replacements can form a chain. The hop limit ends one that is a cycle.
  for (std::size_t hop = 0; hop <= row_renames.size() + row_replacements.size() + overrides.size();
       ++hop) {
    if (const auto found = table.find_row_by_name(row)) return found;
    const RowSuccessor* next = nullptr;
    for (const auto list : {std::span(row_renames), std::span(row_replacements), overrides}) {
      for (const RowSuccessor& each : list) {
        if (each.table == table.name && each.old_name == row && !each.new_name.empty())
          next = &each;
      }
    }
    if (next == nullptr) break;
    row = next->new_name;
  }
  return std::nullopt;
}

std::string format_element_name(std::string_view array, std::string_view element) {
  return std::string(array).append("[").append(element).append("]");
}

std::string_view get_array_prefix(std::string_view column) {
  return column.ends_with(']') ? column.substr(0, column.rfind('[')) : column;
}

std::string_view get_element_subscript(std::string_view column) {
  const std::size_t start = get_array_prefix(column).size() + 1;
  return start < column.size() ? column.substr(start, column.size() - start - 1) : "";
}

std::vector<std::size_t> find_array_columns(const TableInfo& table, std::string_view array) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& name = table.columns[column].name;
    if (name != array && get_array_prefix(name) == array) columns.push_back(column);
  }
  return columns;
}

}  // namespace mka
