#include "compare/column_pairing.hpp"

#include <algorithm>
#include <map>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/schema_diff.hpp>
#include <mka/state/rows.hpp>
#include <optional>
#include <utility>

namespace mka::diff {
namespace {

using UnsharedReason = UnsharedColumn::Reason;

/// Returns whether `path` is `name`, or a member, element or list within it. "world@clock" has no
/// owner, and so is not within "world".
bool is_path_within(std::string_view path, std::string_view name, bool has_owner) {
  if (name.empty() || !path.starts_with(name)) return false;
  const char next = path.size() == name.size() ? '.' : path[name.size()];
  return next == '.' || next == '[' || (next == '@' && has_owner);
}

bool covers_column(std::string_view name, const Schema& schema, ColumnRef column) {
  const TableInfo& table = schema.tables[column.table];
  return is_path_within(table.name + "." + schema[column].name, name, !table.owner.empty()) ||
         is_path_within(schema.format_column_name(column), name, !table.owner.empty());
}

/// A value that was only added, removed or renamed leaves the other cells comparable.
bool has_moved_enum_value(const EnumNames& a, const EnumNames& b) {
  std::map<std::string_view, std::int64_t> numbers;
  for (const EnumValue& value : a) numbers.emplace(value.name, value.number);
  return std::ranges::any_of(b, [&](const EnumValue& value) {
    const auto found = numbers.find(value.name);
    return found != numbers.end() && found->second != value.number;
  });
}

std::optional<UnsharedReason> find_single_side(const SchemaMatch& match) {
  if (match.has(SchemaDifference::missing)) return UnsharedReason::only_in_a;
  if (match.has(SchemaDifference::extra)) return UnsharedReason::only_in_b;
  return std::nullopt;
}

class ColumnPairer {
 public:
  ColumnPairer(const Schema& a, const Schema& b, std::span<const std::string> ignored_names)
      : schemas_{&a, &b}, ignored_names_(ignored_names) {}

  ColumnPairing pair_tables() && {
    const SchemaDiff schema_diff = diff_schemas(*schemas_[0], *schemas_[1]);
    // An owner precedes its lists, but a pointer may precede its target.
    for (const SchemaMatch& table : schema_diff.tables) {
      if (const auto reason = find_row_mismatch(table)) row_mismatches_[table.name] = *reason;
    }
    for (const SchemaMatch& table : schema_diff.tables) {
      if (const auto reason = find_single_side(table)) {
        add_unshared_table(*reason, table);
      } else if (row_mismatches_.contains(table.name)) {
        add_unshared_table(row_mismatches_[table.name], table);
      } else {
        for (const SchemaMatch& column : table.columns) add_column(table, column);
      }
    }
    return std::move(result_);
  }

 private:
  /// Returns why the rows of `match` do not correspond, if both schemas have that table.
  std::optional<UnsharedReason> find_row_mismatch(const SchemaMatch& match) const {
    if (find_single_side(match)) return std::nullopt;
    const TableInfo& a = schemas_[0]->tables[match.stored_index];
    const TableInfo& b = schemas_[1]->tables[match.current_index];
    if (!are_keys_compatible(a, b)) return UnsharedReason::key;
    if (match.has(SchemaDifference::numbering) || match.has(SchemaDifference::row_names))
      return UnsharedReason::numbering;
    const auto owner = row_mismatches_.find(a.owner);
    return owner == row_mismatches_.end() ? std::nullopt : std::optional(owner->second);
  }

  std::optional<UnsharedReason> find_cell_mismatch(const SchemaMatch& match,
                                                   const ColumnPair& pair) const {
    const ColumnInfo& a = (*schemas_[0])[pair[0]];
    const ColumnInfo& b = (*schemas_[1])[pair[1]];
    if (match.has(SchemaDifference::type) || match.has(SchemaDifference::target) ||
        a.local != b.local)
      return UnsharedReason::type;
    if (match.has(SchemaDifference::numbering) &&
        (a.subscript_names != b.subscript_names || has_moved_enum_value(a.names, b.names)))
      return UnsharedReason::numbering;
    const auto target = row_mismatches_.find(a.target);
    return target == row_mismatches_.end() ? std::nullopt : std::optional(target->second);
  }

  /// Returns whether `column` of `side` is ignored, and lists it if so.
  bool add_if_ignored(std::size_t side, ColumnRef column) {
    const bool is_ignored = std::ranges::any_of(ignored_names_, [&](const std::string& name) {
      return covers_column(name, *schemas_[side], column);
    });
    if (is_ignored) result_.ignored_columns.push_back(schemas_[side]->format_column_name(column));
    return is_ignored;
  }

  void add_unshared_table(UnsharedReason reason, const SchemaMatch& match) {
    const std::size_t side = reason == UnsharedReason::only_in_b ? 1 : 0;
    const std::size_t index = side == 0 ? match.stored_index : match.current_index;
    const TableInfo& table = schemas_[side]->tables[index];
    bool has_unshared_column = false;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (!table.columns[column].local && !add_if_ignored(side, {index, column}))
        has_unshared_column = true;
    }
    if (has_unshared_column) result_.unshared_columns.push_back({reason, table.get_stable_name()});
  }

  void add_column(const SchemaMatch& table_match, const SchemaMatch& match) {
    const ColumnPair pair{ColumnRef{table_match.stored_index, match.stored_index},
                          ColumnRef{table_match.current_index, match.current_index}};
    auto reason = find_single_side(match);
    if (!reason) reason = find_cell_mismatch(match, pair);
    const std::size_t side = reason == UnsharedReason::only_in_b ? 1 : 0;
    const TableInfo& table = schemas_[side]->tables[pair[side].table];
    const ColumnInfo& column = table.columns[pair[side].column];
    if (column.local && reason != UnsharedReason::type) return;
    const bool is_value = !reason && !get_traits(table.kind).is_bookkeeping && !is_auxiliary(table);
    result_.has_shared_values = result_.has_shared_values || is_value;
    if (add_if_ignored(side, pair[side]) || (!reason && add_if_ignored(1, pair[1]))) return;
    if (reason) {
      result_.unshared_columns.push_back(
          {*reason, table.get_stable_name(), column.get_stable_name()});
      return;
    }
    result_.has_compared_values = result_.has_compared_values || is_value;
    result_.pairs.push_back(pair);
  }

  std::array<const Schema*, 2> schemas_;
  std::span<const std::string> ignored_names_;
  std::map<std::string_view, UnsharedReason> row_mismatches_;  // By table name.
  ColumnPairing result_;
};

}  // namespace

bool covers_any_column(std::string_view name, const Schema& schema) {
  return std::ranges::any_of(list_column_refs(schema),
                             [&](ColumnRef column) { return covers_column(name, schema, column); });
}

ColumnPairing pair_shared_columns(const Schema& a, const Schema& b,
                                  std::span<const std::string> ignored_names) {
  return ColumnPairer(a, b, ignored_names).pair_tables();
}

}  // namespace mka::diff
