#include "scale_baselines.hpp"

namespace mka::bench {

Columns read_columns(const StateView& view) {
  Columns columns;
  for (const TableInfo& table : view.schema().tables) {
    if (table.name.starts_with("world@")) continue;
    for (const ColumnInfo& column : table.columns) {
      const ColumnRef column_ref = view.schema().column_named(table.name, column.name);
      auto& values = columns[table.name + "." + column.name];
      for (const std::uint64_t cell :
           read_cells(view, column_ref, {0, view.rows(column_ref.table)})) {
        values.push_back(is_signed(column.type) ? sign_extend(column.type, cell)
                                                : static_cast<std::int64_t>(cell));
      }
    }
  }
  return columns;
}

}  // namespace mka::bench
