#include <mka/detail/state/digest.hpp>
#include <mka/internal/huge_pages.hpp>
#include <mka/state/snapshot.hpp>
#include <utility>

namespace mka {
namespace {

// Large enough for the C library to copy at full speed, small enough to share among threads.
constexpr std::size_t copy_rows = 32 * chunk_rows;

template <class Item>
void erase_at(std::vector<Item>& items, std::size_t index) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(index));
}

}  // namespace

Snapshot::Snapshot(Identity identity, Schema schema)
    : identity_(std::move(identity)), schema_(std::move(schema)) {
  for (const TableInfo& info : schema_.tables) {
    tables_.emplace_back().columns.resize(info.columns.size());
  }
}

Snapshot::Snapshot(const StateView& view) {
  Workers caller(1);
  assign(view, caller);
}

void Snapshot::assign(const StateView& view, Workers& workers) {
  view.synchronize();
  identity_ = view.identity();
  schema_ = view.schema();
  is_in_mid_step_ = view.is_in_mid_step();
  tables_.resize(schema_.tables.size());
  std::vector<std::pair<ColumnRef, RowRange>> copy_ranges;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    const std::size_t rows = view.rows(table);
    tables_[table].columns.resize(schema_.tables[table].columns.size());
    resize(table, rows, workers);
    for (std::size_t column = 0; column < tables_[table].columns.size(); ++column) {
      for (std::size_t row = 0; row < rows; row += copy_rows) {
        copy_ranges.push_back({{table, column}, {row, std::min(rows, row + copy_rows)}});
      }
    }
  }
  workers.for_each(copy_ranges.size(), [&](std::size_t index, unsigned) {
    const auto [column, range] = copy_ranges[index];
    copy_cells(view, column, range,
               cells(column).data() + range.first * get_cell_width(schema_[column].type));
  });
}

const std::byte* Snapshot::read(ColumnRef column, RowRange range, std::byte* /*scratch*/) const {
  return tables_[column.table].columns[column.column].data() +
         range.first * get_cell_width(schema_[column].type);
}

std::span<std::byte> Snapshot::cells(ColumnRef column) {
  return tables_[column.table].columns[column.column];
}

std::uint64_t Snapshot::get(ColumnRef column, std::size_t row) const {
  return load_cell(tables_[column.table].columns[column.column].data(),
                   get_cell_width(schema_[column].type), row);
}

void Snapshot::set(ColumnRef column, std::size_t row, std::uint64_t raw) {
  store_cell(cells(column).data(), get_cell_width(schema_[column].type), row, raw);
}

void Snapshot::resize_column(ColumnRef column) {
  std::vector<std::byte>& bytes = tables_[column.table].columns[column.column];
  const std::size_t size = rows(column.table) * get_cell_width(schema_[column].type);
  // For a large state, page faults on small pages cost more than decoding it.
  if (bytes.empty() && size > bytes.capacity()) {
    bytes.reserve(size);
    detail::advise_huge_pages(bytes.data(), size);
  }
  bytes.resize(size);
}

void Snapshot::resize(std::size_t table, std::size_t rows) {
  tables_[table].rows = rows;
  for (std::size_t column = 0; column < tables_[table].columns.size(); ++column) {
    resize_column({table, column});
  }
}

void Snapshot::resize(std::size_t table, std::size_t rows, Workers& workers) {
  if (rows < tables_[table].rows + copy_rows) return resize(table, rows);
  tables_[table].rows = rows;
  workers.for_each(tables_[table].columns.size(),
                   [&](std::size_t column, unsigned) { resize_column({table, column}); });
}

void Snapshot::select_rows(std::size_t table, std::span<const std::size_t> rows) {
  for (std::size_t column = 0; column < tables_[table].columns.size(); ++column) {
    const std::size_t width = get_cell_width(schema_[{table, column}].type);
    std::vector<std::byte> selected(rows.size() * width);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      store_cell(selected.data(), width, row, get({table, column}, rows[row]));
    }
    tables_[table].columns[column] = std::move(selected);
  }
  tables_[table].rows = rows.size();
}

std::size_t Snapshot::add_table(TableInfo info) {
  if (const auto table = schema_.find(info.name); table && schema_.tables[*table] == info) {
    return *table;
  }
  tables_.emplace_back().columns.resize(info.columns.size());
  schema_.tables.push_back(std::move(info));
  return tables_.size() - 1;
}

void Snapshot::remove_table(std::size_t table) {
  erase_at(tables_, table);
  erase_at(schema_.tables, table);
}

ColumnRef Snapshot::add_column(std::size_t table, ColumnInfo info) {
  if (const auto column = schema_.tables[table].find(info.name);
      column && schema_[{table, *column}] == info) {
    return {table, *column};
  }
  tables_[table].columns.emplace_back(rows(table) * get_cell_width(info.type));
  schema_.tables[table].columns.push_back(std::move(info));
  return {table, tables_[table].columns.size() - 1};
}

void Snapshot::remove_column(ColumnRef column) {
  erase_at(tables_[column.table].columns, column.column);
  erase_at(schema_.tables[column.table].columns, column.column);
}

}  // namespace mka
