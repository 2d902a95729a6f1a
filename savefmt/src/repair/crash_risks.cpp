#include "repair/crash_risks.hpp"

#include <algorithm>
#include <cstdint>
#include <format>
#include <map>
#include <mka/internal/auxiliary_tables.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "selectors.hpp"

namespace mka::repair {
namespace {

void restore_selector(RecoveryState& recovery, std::size_t table, const Selector& selector) {
  const ColumnRef column{table, selector.column};
  if (!recovery.has_missing(column)) return;
  for (std::size_t row = 0; row < recovery.state.rows(table); ++row) {
    if (!recovery.is_missing(column, row)) continue;
    const auto nonzero_dependent =
        std::ranges::find_if(selector.dependents, [&](const Selector::Dependent& dependent) {
          return recovery.state.get({table, dependent.column}, row) != 0;
        });
    if (nonzero_dependent == selector.dependents.end()) continue;
    recovery.restore_cell(column, row, nonzero_dependent->selected_by,
                          "from the member that it selects");
  }
}

/// Returns whether the column may be a tag that decides an object's type or members.
bool may_be_type_tag(const ColumnInfo& column) {
  const std::string_view member = std::string_view(column.name).substr(column.name.rfind('.') + 1);
  return column.type != Type::link &&
         (!column.names.empty() || column.unnamed == UnnamedKind::enumerators || member == "kind" ||
          (member == "has" && column.type == Type::boolean));
}

/// Returns why applying `remedy` to cells of `column` may crash the game, if it may.
std::optional<std::string_view> find_cell_risk(const Schema& schema, ColumnRef column,
                                               RecoveryAction action) {
  const ColumnInfo& info = schema[column];
  if (is_sharing_list(schema.tables[column.table]))
    return "no longer says which objects are shared";
  if (action == RecoveryAction::borrowed) {
    // An older tag can select members that are zero in this save, which matters for pointers.
    const bool has_pointers =
        std::ranges::contains(schema.tables[column.table].columns, Type::link, &ColumnInfo::type);
    if (has_pointers && may_be_type_tag(info))
      return "has older values that may not match its rows";
    return std::nullopt;
  }
  if (info.type == Type::link) return "has pointers that are now null";
  if (action != RecoveryAction::lost) return std::nullopt;
  if (may_be_type_tag(info)) return "is now zero, so rows may be of the wrong kind";
  if (info.type == Type::bytes) return "has serialized objects that are now empty";
  if (is_pool_size(schema, column)) return "is now zero, so the pool has no slots";
  return std::nullopt;
}

}  // namespace

void restore_selectors(RecoveryState& recovery) {
  for (std::size_t table = 0; table < recovery.get_schema().tables.size(); ++table) {
    for (const Selector& selector : find_selectors(recovery.get_table(table))) {
      restore_selector(recovery, table, selector);
    }
  }
}

void classify_losses(SalvageResult& result) {
  const Schema& schema = result.state.schema();
  if (!is_attached_schema(schema)) return;
  std::map<std::string, bool> has_risk_by_name;
  std::map<std::string, std::int64_t> missing_row_counts;
  for (const auto& [action, gap, reason] : result.notes) {
    if (action == RecoveryAction::restored) continue;
    const std::string name = gap.column.empty() ? gap.table : gap.table + "." + gap.column;
    bool& has_risk = has_risk_by_name[name];
    const auto table = schema.find(gap.table);
    if (!table || schema.tables[*table].kind != TableKind::described) continue;
    const auto column = schema.tables[*table].find(gap.column);
    if (!column) {
      const auto row_count = static_cast<std::int64_t>(gap.rows.size());
      missing_row_counts[gap.table] += action == RecoveryAction::removed ? row_count : -row_count;
      continue;
    }
    const auto risk = find_cell_risk(schema, {*table, *column}, action);
    if (risk && !std::exchange(has_risk, true)) {
      result.crash_risks.push_back(std::format("{} {}", name, *risk));
    }
  }
  for (const auto& [table, row_count] : missing_row_counts) {
    if (row_count <= 0) continue;
    result.crash_risks.push_back(std::format("{} lacks {} of its rows", table, row_count));
    has_risk_by_name[table] = true;
  }
  for (const auto& [name, has_risk] : has_risk_by_name) {
    if (!has_risk) result.unverified_losses.push_back(name);
  }
}

}  // namespace mka::repair
