#include <mka/internal/state/unset_cells.hpp>
#include <string>

namespace mka {
namespace {

constexpr std::string_view unset_mask_suffix = ".mka_unset";

std::string get_unset_mask_name(const ColumnInfo& column) {
  return column.name + std::string(unset_mask_suffix);
}

}  // namespace

bool is_unset_mask(const ColumnInfo& column) { return column.name.ends_with(unset_mask_suffix); }

std::optional<ColumnRef> find_unset_mask(const Schema& schema, ColumnRef column) {
  const auto mask = schema.tables[column.table].find(get_unset_mask_name(schema[column]));
  if (!mask || schema[{column.table, *mask}].type != Type::boolean) return std::nullopt;
  return ColumnRef{column.table, *mask};
}

ColumnRef add_unset_mask(Snapshot& state, ColumnRef column) {
  return state.add_column(column.table,
                          {get_unset_mask_name(state.schema()[column]), Type::boolean});
}

bool is_unset(const Snapshot& state, ColumnRef column, std::size_t row) {
  const auto mask = find_unset_mask(state.schema(), column);
  return mask && state.get(*mask, row) != 0;
}

bool UnsetCells::contains(ColumnRef column, std::size_t row) const {
  const auto found = columns.find(column);
  return is_new_row(column.table, row) ||
         (found != columns.end() && (found->second.empty() || found->second[row]));
}

bool UnsetCells::is_new_row(std::size_t table, std::size_t row) const {
  const auto found = tables.find(table);
  return found != tables.end() && !found->second.empty() && found->second[row];
}

bool UnsetCells::is_new_table(std::size_t table) const {
  const auto found = tables.find(table);
  return found != tables.end() && found->second.empty();
}

}  // namespace mka
