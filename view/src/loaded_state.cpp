#include "loaded_state.hpp"

#include <algorithm>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/rows.hpp>
#include <numeric>

namespace mka::view {
namespace {

/// Longer cells are truncated, to bound the size of a page of rows.
constexpr std::size_t max_cell_bytes = 4'096;

/// Returns the label column, or else the text column called "name", or else the first text column,
/// if any.
std::optional<std::size_t> find_name_column(const TableInfo& table) {
  if (const auto label = table.find_label_column()) return label;
  std::optional<std::size_t> found;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const ColumnInfo& info = table.columns[column];
    const bool text = info.type == Type::text || info.type == Type::string;
    if (text && (!found || info.name == "name")) found = column;
  }
  return found;
}

}  // namespace

bool is_quantity(const ColumnValues& values, const ColumnInfo& column) {
  return get_traits(column.type).is_number && !values.is_textual();
}

LoadedState::LoadedState(const StateView& source, Workers& workers) {
  state_.assign(source, workers);
  for (const TableInfo& table : get_schema().tables)
    name_columns_.push_back(find_name_column(table));
}

std::string LoadedState::get_row_name(RowRef row) const {
  const auto column = name_columns_[row.table];
  if (!column) {
    const TableInfo& table = get_schema().tables[row.table];
    return table.row_names.empty() && has_row_names(table) ? format_row(state_, row.table, row.row)
                                                           : "";
  }
  const ColumnRef column_ref{row.table, *column};
  return get_values(column_ref)
      .format_value(state_.get(column_ref, row.row))
      .substr(0, max_cell_bytes);
}

std::optional<RowRef> LoadedState::find_row_by_id(std::size_t table, std::uint64_t id) const {
  const std::size_t count = state_.rows(table);
  if (count_identifying_columns(get_schema().tables[table]) == 0) {
    if (id >= count) return std::nullopt;
    return RowRef{table, static_cast<std::size_t>(id)};
  }
  const auto get_id = [ids = get_cells({table, 0})](std::uint32_t row) { return ids[row]; };
  const std::scoped_lock lock(mutex_);
  Rows& rows = rows_by_id_[table];
  if (rows.size() != count) {
    rows.resize(count);
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::sort(rows, {}, get_id);
  }
  const auto found = std::ranges::lower_bound(rows, id, {}, get_id);
  if (found == rows.end() || get_id(*found) != id) return std::nullopt;
  return RowRef{table, *found};
}

std::string LoadedState::get_target_name(ColumnRef column, std::uint64_t raw) const {
  const auto target = get_schema().find(get_schema()[column].target);
  auto id = get_values(column).find_value(raw);
  if (!target || !id) return {};
  if (!name_columns_[*target] && get_schema().tables[*target].dimensions.empty()) return {};
  if (get_schema()[column].type == Type::id &&
      get_schema().tables[*target].kind == TableKind::fixed) {
    id = get_id_slot(*id);
  }
  auto row = find_row_by_id(*target, *id);
  if (const auto archive = get_schema().find_companion(*target, TableKind::archive);
      archive && !row) {
    row = find_row_by_id(*archive, *id);
  }
  return row ? get_row_name(*row) : "";
}

std::string LoadedState::format_row_key(RowRef row) const {
  const TableInfo& info = get_schema().tables[row.table];
  if (!info.row_names.empty()) return info.row_names[row.row];
  if (const auto subscripts = info.keys == 0 ? format_subscripts(info, row.row) : std::nullopt)
    return *subscripts;
  const RowIdentity identity = read_row_identity(state_, row.table, row.row);
  std::string text = info.columns[0].type == Type::id && identity.size() == 1 ? "" : "@";
  for (std::size_t column = 0; column < count_identifying_columns(info); ++column) {
    if (column > 0) text += ',';
    text += get_values({row.table, column}).format_value(identity[column]);
  }
  const bool round_trips = parse_row_identity(get_schema(), row.table, text) == identity;
  return round_trips ? text : std::to_string(row.row);
}

Json LoadedState::create_link_json(RowRef row) const {
  const std::string row_key = format_row_key(row);
  return Json::make_object({{"text", row_key},
                            {"name", get_row_name(row)},
                            {"table", get_schema().tables[row.table].get_stable_name()},
                            {"row", row_key}});
}

Json LoadedState::create_cell_json(ColumnRef column, std::size_t row) const {
  const std::uint64_t raw = state_.get(column, row);
  const ColumnValues column_values = get_values(column);
  const std::string text = column_values.format_value(raw);
  if (text.size() > max_cell_bytes)
    return Json::make_object({{"start", text.substr(0, max_cell_bytes)}});
  const auto target = get_schema().find(get_schema()[column].target);
  const auto element = format_element_cell(get_schema(), column, raw);
  if (!target || !column_values.find_value(raw)) return element.value_or(text);
  const bool is_own_id = column.column == 0 && *target == column.table &&
                         column_values.get_type() == Type::id &&
                         get_schema().tables[*target].kind == TableKind::dynamic;
  const TableInfo& info = get_schema().tables[*target];
  const std::string target_name = is_own_id ? "" : get_target_name(column, raw);
  return Json::make_object({{"text", element.value_or(text)},
                            {"name", target_name == element ? "" : target_name},
                            {"table", info.get_stable_name()},
                            {"row", info.keys > 0 ? '@' + text : text}});
}

Json LoadedState::create_row_json(RowRef row) const {
  Json cell_list = Json::make_array();
  for (std::size_t column = 0; column < get_schema().tables[row.table].columns.size(); ++column) {
    cell_list.push(create_cell_json({row.table, column}, row.row));
  }
  return Json::make_object({{"row", row.row}, {"key", format_row_key(row)}, {"cells", cell_list}});
}

}  // namespace mka::view
