#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/state/rows.hpp>
#include <string>

#include "migrate/old_state.hpp"

namespace mka::migrate {

bool have_equal_values(const Snapshot& first, const Snapshot& second,
                       const RemovedRows& removed_rows) {
  const Strings first_texts(first);
  const Strings second_texts(second);
  const auto are_columns_equal = [&](ColumnRef first_column, ColumnRef second_column) {
    const ColumnInfo& info = first.schema()[first_column];
    if (info != second.schema()[second_column] ||
        info.names != second.schema()[second_column].names)
      return false;
    if (removed_rows.is_retired({info.index_table, std::string(get_element_subscript(info.name))}))
      return true;
    const TableInfo& table = first.schema().tables[first_column.table];
    const std::size_t row_count = first.rows(first_column.table);
    const auto first_cells = read_cells(first, first_column, {0, row_count});
    const auto second_cells = read_cells(second, second_column, {0, row_count});
    for (std::size_t row = 0; row < row_count; ++row) {
      const bool is_equal = info.type == Type::text ? first_texts.at(first_cells[row]) ==
                                                          second_texts.at(second_cells[row])
                                                    : first_cells[row] == second_cells[row];
      if (!is_equal && (row >= table.row_names.size() ||
                        !removed_rows.is_retired({table.name, table.row_names[row]}))) {
        return false;
      }
    }
    return true;
  };
  if (first.schema().tables.size() != second.schema().tables.size()) return false;
  for (std::size_t table = 0; table < first.schema().tables.size(); ++table) {
    const TableInfo& info = first.schema().tables[table];
    if (info.kind == TableKind::text) continue;
    const auto other = second.schema().find(info.name);
    if (!other || first.rows(table) != second.rows(*other)) return false;
    const TableInfo& other_info = second.schema().tables[*other];
    if (info.row_names != other_info.row_names || info.columns.size() != other_info.columns.size())
      return false;
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      const auto found = other_info.find(info.columns[column].name);
      if (!found || !are_columns_equal({table, column}, {*other, *found})) return false;
    }
  }
  return true;
}

bool are_equivalent(const OldState& first, const OldState& second) {
  return first.adopted_tables == second.adopted_tables &&
         first.start_tracker.has_same_start_cells(second.start_tracker) &&
         first.removed_rows.has_same_removals(second.removed_rows) &&
         have_equal_values(first.state, second.state, first.removed_rows);
}

}  // namespace mka::migrate
