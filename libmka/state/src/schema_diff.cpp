#include <algorithm>
#include <mka/internal/schema_diff.hpp>
#include <ranges>
#include <string>
#include <unordered_map>

namespace mka {
namespace {

/// Pairs two lists by name, and calls `compare(stored_item, current_item, match)` for each pair.
template <class Item, class Compare>
std::vector<SchemaMatch> match_by_name(const std::vector<Item>& stored,
                                       const std::vector<Item>& current, const Compare& compare) {
  // The usual case, in which the names line up, needs no map.
  const bool is_aligned = std::ranges::equal(stored, current, {}, &Item::name, &Item::name);
  std::unordered_map<std::string_view, std::size_t> unmatched;
  for (std::size_t index = 0; !is_aligned && index < current.size(); ++index)
    unmatched.emplace(current[index].name, index);
  std::vector<SchemaMatch> matches;
  matches.reserve(stored.size());
  for (std::size_t index = 0, previous = 0; index < stored.size(); ++index) {
    SchemaMatch& match = matches.emplace_back(SchemaMatch{stored[index].name, index, index});
    if (!is_aligned) {
      const auto found = unmatched.extract(match.name);
      if (found.empty()) {
        match.differences.push_back(SchemaDifference::missing);
        continue;
      }
      match.current_index = found.mapped();
    }
    if (match.current_index < previous) match.differences.push_back(SchemaDifference::moved);
    previous = match.current_index;
    compare(stored[index], current[match.current_index], match);
  }
  for (std::size_t index = 0; !unmatched.empty() && index < current.size(); ++index) {
    if (unmatched.contains(current[index].name))
      matches.push_back({current[index].name, 0, index, {SchemaDifference::extra}});
  }
  return matches;
}

/// Returns whether a subscript that has a name in both `stored` and `current` has different ones.
bool are_subscripts_renumbered(std::span<const std::string> stored,
                               std::span<const std::string> current,
                               std::span<const ValueRename> renames) {
  for (const auto& [old_name, new_name] : std::views::zip(stored, current)) {
    if (old_name == new_name || old_name.empty() || new_name.empty()) continue;
    if (!std::ranges::contains(list_successive_names(old_name, renames),
                               std::string_view(new_name)))
      return true;
  }
  return false;
}

std::vector<SchemaMatch> diff_columns(const std::vector<ColumnInfo>& stored,
                                      const std::vector<ColumnInfo>& current,
                                      std::span<const ValueRename> renames) {
  return match_by_name(
      stored, current, [&](const ColumnInfo& a, const ColumnInfo& b, SchemaMatch& match) {
        if (a.type != b.type || a.items != b.items)
          match.differences.push_back(SchemaDifference::type);
        if (a.target != b.target) match.differences.push_back(SchemaDifference::target);
        if (is_renumbered(a.names, b.names, renames) ||
            are_subscripts_renumbered(a.subscript_names, b.subscript_names, renames)) {
          match.differences.push_back(SchemaDifference::numbering);
        }
        if (a.on_delete != b.on_delete || a.group_key != b.group_key || a.local != b.local ||
            a.mod != b.mod || a.index_table != b.index_table) {
          match.differences.push_back(SchemaDifference::attributes);
        }
      });
}

}  // namespace

SchemaDiff diff_schemas(const Schema& stored, const Schema& current,
                        std::span<const ValueRename> renames) {
  const auto compare_tables = [&](const TableInfo& a, const TableInfo& b, SchemaMatch& match) {
    if (a.kind != b.kind || a.variable != b.variable || a.keys != b.keys)
      match.differences.push_back(SchemaDifference::kind);
    if (a.row_names != b.row_names) match.differences.push_back(SchemaDifference::row_names);
    bool has_new_numbers = are_subscripts_renumbered(a.subscript_names, b.subscript_names, renames);
    for (const auto& [old_dimension, new_dimension] : std::views::zip(a.dimensions, b.dimensions))
      has_new_numbers =
          has_new_numbers || is_renumbered(old_dimension.names, new_dimension.names, renames);
    if (has_new_numbers) match.differences.push_back(SchemaDifference::numbering);
    if (a.owner != b.owner || a.mod != b.mod)
      match.differences.push_back(SchemaDifference::attributes);
    match.columns = diff_columns(a.columns, b.columns, renames);
  };
  const auto compare_commands = [&](const RecordInfo& a, const RecordInfo& b, SchemaMatch& match) {
    match.columns = diff_columns(a.fields, b.fields, renames);
  };
  return {match_by_name(stored.tables, current.tables, compare_tables),
          match_by_name(stored.commands, current.commands, compare_commands)};
}

}  // namespace mka
