#include <mka/internal/divergence/single_cell_recovery.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <mka/internal/numbers.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <span>
#include <vector>

#include <mka/internal/divergence/columns.hpp>

namespace mka::diff {
namespace {

/// Returns the recorded digest of `column_ref` minus the replayed one.
CellsDigest compute_digest_delta(const Digest& digest, const Digest& recorded,
                                 ColumnRef column_ref) {
  const ColumnDigest& replayed = digest[column_ref];
  return {recorded[column_ref].hash - replayed.hash, recorded[column_ref].parity ^ replayed.parity};
}

/// Returns the row of `range` that accounts for `delta`. XORs each row in turn with `delta.parity`,
/// and rehashes its leaf. Leaf hashes are summed, so the differing row is the one that changes its
/// leaf's hash by `delta.hash`.
std::optional<std::size_t> find_dense_row(const StateView& world, ColumnRef column_ref,
                                          RowRange range, CellsDigest delta, Workers& workers) {
  const std::size_t width = get_cell_width(world.schema()[column_ref].type);
  std::atomic<std::size_t> found = range.end;
  workers.for_each(ceil_div(range.size(), leaf_rows), [&](std::size_t item, unsigned) {
    const std::size_t first = range.first + item * leaf_rows;
    const RowRange leaf{first, std::min(first + leaf_rows, range.end)};
    alignas(64) std::array<std::byte, leaf_rows * 8> cells;
    copy_cells(world, column_ref, leaf, cells.data());
    const std::uint64_t expected_hash = hash_leaves(cells.data(), width, leaf).hash + delta.hash;
    for (std::size_t row = 0; row < leaf.size() && found == range.end; ++row) {
      const std::uint64_t raw = load_cell(cells.data(), width, row);
      store_cell(cells.data(), width, row, raw ^ delta.parity);
      if (hash_leaves(cells.data(), width, leaf).hash == expected_hash) found = first + row;
      store_cell(cells.data(), width, row, raw);
    }
  });
  return found == range.end ? std::nullopt : std::optional(found.load());
}

/// Finds the one row of a keyed table that differs. If one run has a row more, the differences of
/// the columns' XORs are that row's cells. Otherwise they are tried on each row in turn. Either
/// way, the row must account for the difference in every column's hash.
class KeyedSearch {
 public:
  KeyedSearch(const Simulation& world, const Digest& recorded, std::size_t table)
      : world_(world),
        table_(table),
        info_(world.schema().tables[table]),
        recorded_rows_(recorded.tables[table].rows) {
    for (std::size_t column = 0; column < info_.columns.size(); ++column) {
      const CellsDigest delta = compute_digest_delta(world.digest(), recorded, {table, column});
      hashes_.push_back(delta.hash);
      parities_.push_back(delta.parity & get_cell_mask(info_.columns[column].type));
    }
  }

  std::optional<RowPair> find() const {
    const std::size_t rows = world_.rows(table_);
    RowPair pair;
    if (recorded_rows_ == rows + 1) pair.recorded = parities_;
    if (recorded_rows_ + 1 == rows) pair.replayed = parities_;
    const bool is_unmatched = recorded_rows_ != rows;
    if (is_unmatched && !matches_hash_deltas(pair)) return std::nullopt;
    const auto found = find_first_row([&](const KeyedRow& row) {
      if (is_unmatched) return row >= parities_;
      pair.recorded = pair.replayed = row;
      for (std::size_t column = 0; column < row.size(); ++column)
        pair.recorded[column] ^= parities_[column];
      return matches_hash_deltas(pair);
    });
    pair.row = found.value_or(rows);
    return is_unmatched || found ? std::optional(pair) : std::nullopt;
  }

 private:
  template <class Test>
  std::optional<std::size_t> find_first_row(const Test& test) const {
    const std::size_t rows = world_.rows(table_);
    std::vector<std::vector<std::uint64_t>> cells(info_.columns.size());
    KeyedRow row(cells.size());
    for (std::size_t index = 0; index < rows; ++index) {
      for (std::size_t column = 0; column < cells.size(); ++column) {
        if (index % chunk_rows == 0) {
          cells[column] =
              read_cells(world_, {table_, column}, get_chunk_range(rows, index / chunk_rows));
        }
        row[column] = cells[column][index % chunk_rows];
      }
      if (test(row)) return index;
    }
    return std::nullopt;
  }

  bool matches_hash_deltas(const RowPair& pair) const {
    for (std::size_t column = hashes_.size(); column-- > 0;) {
      if (pair.compute_delta(info_, column).hash != hashes_[column]) {
        return false;
      }
    }
    return true;
  }

  const Simulation& world_;
  std::size_t table_;
  const TableInfo& info_;
  std::size_t recorded_rows_;
  std::vector<std::uint64_t> hashes_;
  KeyedRow parities_;
};

}  // namespace

CellValue make_recorded_value(const StateView& world, ColumnRef column_ref, std::uint64_t raw) {
  if (world.schema()[column_ref].type != Type::text) return make_cell_value(world, column_ref, raw);
  return {raw, "the text at " + format_cell(Type::text, raw)};
}

DifferingCell make_dense_cell(const StateView& world, ColumnRef column_ref, std::size_t row,
                              std::uint64_t recorded) {
  DifferingCell cell{
      .row = row,
      .entity = entity_at(world, column_ref.table, row),
      .values = {make_recorded_value(world, column_ref, recorded),
                 make_cell_value(world, column_ref, read_cell(world, column_ref, row))}};
  const TableInfo& table = world.schema().tables[column_ref.table];
  if (row < table.row_names.size()) cell.key = table.row_names[row];
  cell.label = format_row_label(world, CellFormatter(world), column_ref.table, row);
  if (table.keys > 0 || format_subscripts(table, row)) {
    cell.key = format_row_identity(world, column_ref.table,
                                   read_row_identity(world, column_ref.table, row));
  }
  return cell;
}

CellsDigest RowPair::compute_delta(const TableInfo& table, std::size_t column) const {
  const auto hash_row_cell = [&](const KeyedRow& cells) {
    if (cells.empty()) return CellsDigest{};
    return hash_keyed_cell(hash_key(std::span(cells).first(table.get_key_column_count())),
                           cells[column]);
  };
  return hash_row_cell(recorded).subtract(hash_row_cell(replayed));
}

void add_keyed_cell(const Simulation& world, const RowPair& pair, DifferingColumn& column) {
  const auto [table, index] = column.column_ref;
  const TableInfo& info = world.schema().tables[table];
  const bool is_unmatched = pair.recorded.empty() || pair.replayed.empty();
  if (is_unmatched ? index != 0 : pair.recorded[index] == pair.replayed[index]) return;
  const KeyedRow& known = pair.get_existing_row();
  DifferingCell cell{.row = pair.row};
  if (info.columns[0].type == Type::id) cell.entity = known[0];
  cell.key = format_leading_cells(
      world, table,
      std::span(known).first(is_unmatched ? known.size() : info.get_key_column_count()));
  if (!pair.recorded.empty())
    cell.values[0] = make_recorded_value(world, column.column_ref, pair.recorded[index]);
  if (!pair.replayed.empty())
    cell.values[1] = make_cell_value(world, column.column_ref, pair.replayed[index]);
  const std::size_t chunk = get_key_chunk(info.columns[0].type, known[0]);
  if (column.chunks.empty()) column.chunks = {{chunk, get_chunk_range(world, table, chunk)}};
  column.cells.push_back(std::move(cell));
}

void recover_single_dense_cell(const StateView& world, const Digest& digest, const Digest& recorded,
                               Workers& workers, DifferingColumn& column) {
  const std::size_t rows = world.rows(column.column_ref.table);
  const CellsDigest delta = compute_digest_delta(digest, recorded, column.column_ref);
  if (recorded.tables[column.column_ref.table].rows != rows || column.chunks.size() > 1 ||
      delta.parity == 0 || delta.parity > get_cell_mask(column.type)) {
    return;
  }
  // If the tags collide, the row may be in any chunk.
  const RowRange range = column.chunks.empty() ? RowRange{0, rows} : column.chunks[0].rows;
  const auto row = find_dense_row(world, column.column_ref, range, delta, workers);
  if (!row) return;
  const std::uint64_t raw = read_cell(world, column.column_ref, *row);
  column.chunks = {{*row / chunk_rows, get_chunk_range(rows, *row / chunk_rows)}};
  column.cell_count = 1;
  column.cells = {make_dense_cell(world, column.column_ref, *row, raw ^ delta.parity)};
}

void recover_single_cells(const Simulation& world, const Digest& recorded, Desync& desync) {
  std::optional<std::size_t> searched;
  std::optional<RowPair> pair;
  for (DifferingColumn& column : desync.columns) {
    const std::size_t table = column.column_ref.table;
    if (!world.schema().tables[table].is_keyed()) {
      recover_single_dense_cell(world, world.digest(), recorded, world.workers(), column);
      continue;
    }
    if (searched != table) pair = KeyedSearch(world, recorded, table).find();
    searched = table;
    if (pair) add_keyed_cell(world, *pair, column);
    column.cell_count = column.cells.size();
  }
}

}  // namespace mka::diff
