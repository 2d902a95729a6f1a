#include <algorithm>
#include <bit>
#include <cstdint>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <optional>
#include <span>
#include <utility>

#include "migrate/cell_conversion.hpp"
#include "migrate/row_map.hpp"

namespace mka::migrate {
namespace {

bool is_summable(const ColumnInfo& column) {
  return get_traits(column.type).is_number && column.names.empty();
}

/// Returns the sum of two cells of `type`, which is i64, f64 or fixed, unless it overflows.
std::optional<std::uint64_t> add_wide_cells(Type type, std::uint64_t first, std::uint64_t second) {
  if (type == Type::f64) {
    return std::bit_cast<std::uint64_t>(std::bit_cast<double>(first) +
                                        std::bit_cast<double>(second));
  }
  const std::uint64_t sum = first + second;
  const bool has_overflow = ((first ^ sum) & (second ^ sum)) >> 63 != 0;
  return has_overflow ? std::nullopt : std::optional(sum);
}

using StoredCell = std::pair<ColumnRef, std::size_t>;

void add_and_clear(Snapshot& state, const StoredCell& source, const StoredCell& destination) {
  const Type type = state.schema()[destination.first].type;
  const ColumnInfo wide{"", is_integer(type) ? Type::i64 : is_float(type) ? Type::f64 : type};
  const auto read_wide = [&](const StoredCell& cell) {
    return convert_cell(state.schema()[cell.first].type, wide.type,
                        state.get(cell.first, cell.second));
  };
  const auto first = read_wide(source);
  const auto second = read_wide(destination);
  auto sum = first && second ? add_wide_cells(wide.type, *first, *second) : std::nullopt;
  if (sum && type == Type::f32) {
    sum = std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(*sum)));
  } else if (sum) {
    sum = encode_number(state, destination.first, wide.type, *sum, wide.type);
  }
  if (!sum) {
    throw Error(
        ErrorKind::incompatible,
        std::format("merging {} overflows", state.schema().format_column_name(source.first)),
        "Merge the values in a migration");
  }
  state.set(destination.first, destination.second, *sum);
  state.set(source.first, source.second, 0);
}

bool is_replaced(const RowMap& map, std::size_t row) {
  return map.new_rows[row] != no_row && map.is_removed(row);
}

/// Returns whether `table` is keyed by `target`, and has numbers.
bool merge_entries(Snapshot& state, std::size_t table, std::size_t target, const RowMap& map) {
  const TableInfo& info = state.schema().tables[table];
  const auto value = info.find("value");
  if (!value || !is_summable(info.columns[*value]) || info.kind == TableKind::timer ||
      info.variable == VariableKind::list ||
      !std::ranges::contains(std::span(info.columns).first(info.get_key_column_count()),
                             state.schema().tables[target].name, &ColumnInfo::target)) {
    return false;
  }
  const auto conflicts = find_conflicts(state, table, target, map);
  const auto keys = map_keys(state, table, target, map).keys;
  std::map<RowKey, std::size_t> retained_rows;
  for (std::size_t row = 0; row < conflicts.size(); ++row) {
    if (conflicts[row] == no_row) retained_rows.emplace(keys[row], row);
  }
  for (std::size_t row = 0; row < conflicts.size(); ++row) {
    const auto retained = retained_rows.find(keys[row]);
    if (conflicts[row] == no_row || retained == retained_rows.end()) continue;
    add_and_clear(state, {{table, *value}, row}, {{table, *value}, retained->second});
  }
  return true;
}

/// Returns whether `column` has numbers for the rows of `target`.
bool merge_column(Snapshot& state, ColumnRef column, std::size_t target, const RowMap& map) {
  const TableInfo& rows = state.schema().tables[target];
  const ColumnInfo info = state.schema()[column];
  if (!is_summable(info)) return false;
  for (std::size_t row = 0; column.table == target && row < map.new_rows.size(); ++row) {
    if (is_replaced(map, row))
      add_and_clear(state, {column, row}, {column, map.old_rows[map.new_rows[row]]});
  }
  if (info.index_table != rows.name) return column.table == target;
  const auto element = rows.find_row_by_name(get_element_subscript(info.name));
  if (!element || !is_replaced(map, *element)) return true;
  const auto replacement = state.schema().tables[column.table].find(format_element_name(
      get_array_prefix(info.name), rows.row_names[map.old_rows[map.new_rows[*element]]]));
  for (std::size_t row = 0; replacement && row < state.rows(column.table); ++row) {
    add_and_clear(state, {column, row}, {{column.table, *replacement}, row});
  }
  return true;
}

}  // namespace

void merge_replaced_rows(Snapshot& state, const RowMaps& maps, const std::string& name) {
  bool is_mergeable = false;
  for (const auto& [target, map] : maps) {
    for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
      const TableInfo& info = state.schema().tables[table];
      if (info.is_keyed() && info.name == name)
        is_mergeable |= merge_entries(state, table, target, map);
      // An archive has the columns of its owner.
      const std::string& owner = info.kind == TableKind::archive ? info.owner : info.name;
      for (std::size_t column = 0; !info.is_keyed() && column < info.columns.size(); ++column) {
        if (name != std::format("{}.{}", owner, get_array_prefix(info.columns[column].name)))
          continue;
        is_mergeable |= merge_column(state, {table, column}, target, map);
      }
    }
  }
  if (is_mergeable) return;
  throw Error(ErrorKind::usage,
              std::format("'{}' cannot be merged, as it has no number for a replaced row", name),
              "Merge a numeric column, array or variable that the load error lists");
}

}  // namespace mka::migrate
