#include <mka/internal/divergence/columns.hpp>

#include <algorithm>
#include <mka/detail/state/row_names.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <set>

namespace mka::diff {
namespace {

DifferingColumn compare_column(const Schema& schema, ColumnRef column_ref, const Digest& a,
                               const Digest& b, ChunkHashes hashes) {
  const TableInfo& table = schema.tables[column_ref.table];
  const std::size_t rows =
      std::max(a.tables[column_ref.table].rows, b.tables[column_ref.table].rows);
  DifferingColumn column{column_ref, table.name, schema[column_ref].name, schema[column_ref].type,
                         std::max(a[column_ref].chunks.size(), b[column_ref].chunks.size())};
  column.stable_name = schema.format_column_name(column_ref);
  for (std::size_t chunk = 0; chunk < column.chunk_count; ++chunk) {
    const std::uint64_t bits =
        a[column_ref].get_chunk_hash(chunk) ^ b[column_ref].get_chunk_hash(chunk);
    if ((hashes == ChunkHashes::tags ? get_chunk_tag(bits) : bits) == 0) continue;
    column.chunks.push_back({chunk, table.is_keyed() ? RowRange{} : get_chunk_range(rows, chunk)});
  }
  return column;
}

/// Converts the results of `diff_states` to the cells of a `Desync`.
class DifferenceReader {
 public:
  explicit DifferenceReader(std::array<const StateView*, 2> states)
      : states_(states), formatters_{CellFormatter(*states[0]), CellFormatter(*states[1])} {}

  /// `is_first` is set for the first differing column of `table`, which also lists the rows that
  /// only one state has and those that are out of order.
  void read_column(const TableDifference& table, bool is_first, DifferingColumn& column) const {
    column.is_aligned = table.is_aligned;
    column.cells.clear();
    column.cell_count = is_first ? table.only_in_a + table.only_in_b : 0;
    for (const ColumnDifference& counted : table.columns) {
      if (counted.name == column.column) column.cell_count += counted.cell_count;
    }
    for (const RowDifference& detail : table.details) {
      if (detail.column.empty() ? is_first : detail.column == column.column)
        column.cells.push_back(read_cell_pair(column.column_ref, detail));
    }
    if (get_table(column.column_ref).kind != TableKind::described) return;
    if (is_first && table.get_reordered_row_count() > 0) {
      column.row_order = {table.differs_only_in_order(), table.get_reordered_row_count()};
      for (const RowDifference& row : table.reordered_rows)
        column.row_order->rows.push_back(read_cell_pair(column.column_ref, row));
    }
    if (!column.is_aligned && column.cell_count > 0) return;
    column.first_cell_by_index = find_first_cell_by_index(column);
    const std::size_t index = column.column_ref.table;
    column.is_displaced =
        column.cell_count == 0 &&
        (column.first_cell_by_index || states_[0]->rows(index) != states_[1]->rows(index));
  }

 private:
  const TableInfo& get_table(ColumnRef column) const {
    return states_[0]->schema().tables[column.table];
  }

  DifferingCell read_cell_pair(ColumnRef column, const RowDifference& difference) const {
    const std::array rows{difference.row_a, difference.row_b};
    DifferingCell cell{.label = difference.label};
    const TableInfo& table = get_table(column);
    if (table.get_key_column_count() > 0 || format_subscripts(table, 0)) cell.key = difference.key;
    if (rows[0] && rows[0] != rows[1]) cell.second_row = rows[1];
    for (const std::size_t run : {1U, 0U}) {
      const std::optional<std::size_t>& row = rows[run];
      if (!row) continue;
      cell.row = *row;
      if (*row < table.row_names.size()) cell.key = table.row_names[*row];
      cell.entity = entity_at(*states_[run], column.table, *row);
      const std::uint64_t raw = read_cell(*states_[run], column, *row);
      cell.values[run] = {raw, formatters_[run].format(column, raw)};
    }
    return cell;
  }

  std::optional<DifferingCell> find_first_cell_by_index(const DifferingColumn& column) const {
    const ColumnRef column_ref = column.column_ref;
    const std::size_t row_count =
        std::min(states_[0]->rows(column_ref.table), states_[1]->rows(column_ref.table));
    for (const DifferingChunk& chunk : column.chunks) {
      if (chunk.chunk >= count_chunks(row_count)) break;
      const RowRange range = get_chunk_range(row_count, chunk.chunk);
      const auto a = read_cells(*states_[0], column_ref, range);
      const auto b = read_cells(*states_[1], column_ref, range);
      const auto offset = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
      if (offset < a.size())
        return read_cell_pair(column_ref, {{}, {}, range.first + offset, range.first + offset});
    }
    return std::nullopt;
  }

  std::array<const StateView*, 2> states_;
  std::array<CellFormatter, 2> formatters_;
};

/// Adds notes on differing strings. A text cell stores only an offset, so the cells can be equal
/// while the text tables differ.
void add_text_notes(const Schema& schema, const StateDiff& found, Desync& desync) {
  for (const TableDifference& table : found.tables) {
    for (const RowDifference& detail : table.details) {
      if (table.name == text_table) {
        desync.notes.push_back(
            {NoteKind::unmatched_text, {desync.runs[detail.row_a ? 0 : 1], detail.key}});
      } else if (!detail.column.empty() &&
                 schema[schema.column_named(table.name, detail.column)].type == Type::text) {
        desync.notes.push_back(
            {NoteKind::differing_text,
             {schema.format_column_name(schema.column_named(table.name, detail.column)), detail.key,
              desync.runs[0], detail.a, desync.runs[1], detail.b}});
      }
    }
  }
}

}  // namespace

std::vector<DifferingColumn> find_differing_columns(const Schema& schema, const Digest& a,
                                                    const Digest& b, ChunkHashes hashes) {
  std::vector<DifferingColumn> columns;
  for (const ColumnRef column : list_column_refs(schema)) {
    if (a[column].hash != b[column].hash)
      columns.push_back(compare_column(schema, column, a, b, hashes));
  }
  return columns;
}

void compare_digests(const Schema& schema, const Digest& a, const Digest& b, ChunkHashes hashes,
                     Desync& desync) {
  desync.is_attached = is_attached_schema(schema);
  desync.columns = find_differing_columns(schema, a, b, hashes);
  for (std::size_t table = 0; table < schema.tables.size(); ++table) {
    const std::array rows{a.tables[table].rows, b.tables[table].rows};
    const TableInfo& info = schema.tables[table];
    if (rows[0] != rows[1]) desync.row_counts.push_back({info.name, rows, info.get_stable_name()});
  }
}

void set_keyed_chunk_rows(const StateView& state, Desync& desync) {
  for (DifferingColumn& column : desync.columns) {
    if (!state.schema().tables[column.column_ref.table].is_keyed()) continue;
    for (DifferingChunk& chunk : column.chunks) {
      chunk.rows = get_chunk_range(state, column.column_ref.table, chunk.chunk);
    }
  }
}

void set_differing_cells(std::array<const StateView*, 2> states, const StateDiff& found,
                         std::span<DifferingColumn> columns) {
  const DifferenceReader reader(states);
  const TableDifference no_difference;
  std::set<std::size_t> visited_tables;
  for (DifferingColumn& column : columns) {
    if (column.table == text_table) continue;
    const auto table = std::ranges::find(found.tables, column.table, &TableDifference::name);
    reader.read_column(table == found.tables.end() ? no_difference : *table,
                       visited_tables.insert(column.column_ref.table).second, column);
  }
}

void compare_states(std::array<const StateView*, 2> states, const Digest& a, const Digest& b,
                    Desync& desync) {
  const Schema& schema = states[0]->schema();
  compare_digests(schema, a, b, ChunkHashes::full, desync);
  set_keyed_chunk_rows(*states[0], desync);
  const StateDiff found = diff_states(*states[0], *states[1], {max_cells_per_column, &a, &b});
  set_differing_cells(states, found, desync.columns);
  if (std::ranges::contains(desync.columns, text_table, &DifferingColumn::table))
    add_text_notes(schema, found, desync);
  add_row_order_notes(schema, found, desync);
}

void add_row_order_notes(const Schema& schema, const StateDiff& found, Desync& desync) {
  for (const TableDifference& table : found.tables) {
    if (table.reordered_rows.empty()) continue;
    desync.notes.push_back(
        {NoteKind::reordered_rows,
         {find_stable_name(schema, table.name), std::uint64_t{table.get_reordered_row_count()}}});
  }
}

CellValue make_cell_value(const StateView& state, ColumnRef column, std::uint64_t raw) {
  return {raw, cell_text(state, column, raw)};
}

std::string format_leading_cells(const StateView& state, std::size_t table,
                                 std::span<const std::uint64_t> cells) {
  std::string text;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const ColumnInfo& info = state.schema()[{table, column}];
    const auto row = find_target_row_name(state.schema(), info, cells[column]);
    const auto name = format_enum_value(info.names, info.to_number(cells[column]));
    text += (column == 0 ? "" : ", ") + info.name + " " +
            (row ? std::string(*row) : name.value_or(format_cell(info.type, cells[column])));
  }
  return text;
}

}  // namespace mka::diff
