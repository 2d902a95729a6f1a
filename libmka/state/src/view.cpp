#include <algorithm>
#include <array>
#include <mka/error.hpp>
#include <mka/internal/chunk_reader.hpp>
#include <mka/internal/table_shapes.hpp>
#include <mka/state/view.hpp>

namespace mka {

void copy_cells(const StateView& view, ColumnRef column, RowRange range, std::byte* out) {
  if (range.size() == 0) return;
  const std::byte* cells = view.read(column, range, out);
  if (cells != out)
    std::copy_n(cells, range.size() * get_cell_width(view.schema()[column].type), out);
}

std::uint64_t read_cell(const StateView& view, ColumnRef column, std::size_t row) {
  alignas(8) std::array<std::byte, 8> scratch{};
  return load_cell(view.read(column, {row, row + 1}, scratch.data()),
                   get_cell_width(view.schema()[column].type), 0);
}

std::vector<std::uint64_t> read_cells(const StateView& view, ColumnRef column, RowRange range) {
  std::vector<std::uint64_t> values(range.size());
  if (values.empty()) return values;
  const std::byte* cells = view.read(column, range, reinterpret_cast<std::byte*>(values.data()));
  dispatch_on_width(get_cell_width(view.schema()[column].type), [&](auto cell) {
    // Backwards, since the narrow cells may lie at the front of `values` itself.
    for (std::size_t row = values.size(); row-- > 0;)
      values[row] = load_cell(cells, sizeof cell, row);
  });
  return values;
}

std::uint64_t state_bytes(const StateView& view) {
  std::uint64_t bytes = 0;
  for (std::size_t table = 0; table < view.schema().tables.size(); ++table) {
    for (const ColumnInfo& column : view.schema().tables[table].columns) {
      bytes += std::uint64_t{view.rows(table)} * get_cell_width(column.type);
    }
  }
  return bytes;
}

Clock read_clock(const StateView& view) {
  const std::size_t table = view.schema().table_named(clock_table);
  if (view.rows(table) == 1) {
    ClockRow row{};
    const std::size_t columns = view.schema().tables[table].columns.size();
    for (std::size_t column = 0; column < columns; ++column) {
      row[column] = read_cell(view, {table, column}, 0);
    }
    if (columns < row.size()) {
      if (row[0] <= Calendar::make_tick_calendar().get_max_step())
        return {row[0], row[1], Calendar::make_tick_calendar()};
    } else if (const auto clock = to_clock(row)) {
      return *clock;
    }
  }
  throw Error(ErrorKind::damaged,
              "the clock table has an invalid row count, step, start date or step length",
              "Use an older save");
}

}  // namespace mka
