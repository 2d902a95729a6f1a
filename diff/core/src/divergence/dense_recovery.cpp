#include <algorithm>
#include <map>
#include <mka/internal/numbers.hpp>
#include <mka/state/rows.hpp>
#include <span>
#include <vector>

#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/recovery.hpp>
#include <mka/internal/divergence/single_cell_recovery.hpp>

namespace mka::diff {
namespace {

constexpr int max_dense_rounds = 4;

RowRange get_leaf_range(std::size_t leaf, std::size_t rows) {
  return {std::min(leaf * leaf_rows, rows), std::min((leaf + 1) * leaf_rows, rows)};
}

void store_leaf(std::span<const std::uint64_t> cells, RowRange leaf, std::size_t width,
                std::byte* out) {
  for (std::size_t row = leaf.first; row < leaf.end; ++row)
    store_cell(out, width, row - leaf.first, cells[row]);
}

/// Returns the cell of a row that only one run has, if `column` differs in nothing else.
std::uint64_t compute_unmatched_cell(const HashedState& known, const Digest& recorded,
                                     ColumnRef column) {
  return (recorded[column].parity ^ known.digest[column].parity) &
         get_cell_mask(known.view.schema()[column].type);
}

/// Reconstructs the recorded column from the replayed one by peeling the sketch.
///
/// The recording assigns each row to several buckets, and stores a hash and an XOR parity of each
/// bucket's cells. If a bucket has exactly one differing cell, the parities of the two runs differ
/// by that cell's change. The change is applied to each row, and accepted where it also produces
/// the bucket's hash. The cell is then subtracted from its other buckets, which may leave a single
/// differing cell in them, so the search repeats. Recovery is complete once the column has the
/// recorded hash.
class ColumnRecovery {
 public:
  /// The search starts from `guess`, a cell for each recorded row, unless that is empty.
  ColumnRecovery(const HashedState& known, const Digest& recorded, StepDigestPair step_digests,
                 const DifferingColumn& column, std::span<const std::uint64_t> guess = {})
      : known_(known),
        column_(column),
        width_(get_cell_width(column.type)),
        rows_{recorded.tables[column.column_ref.table].rows,
              known.view.rows(column.column_ref.table)},
        deltas_(step_digests, column.column_ref),
        missing_hash_(recorded[column.column_ref].hash - known.digest[column.column_ref].hash) {
    sketch_.reserve(std::max(rows_[0], rows_[1]));
    match_row_counts();
    if (!guess.empty()) apply_guess(guess);
    for (int round = 0; round < max_dense_rounds && !is_complete(); ++round) {
      const std::size_t before = found.size();
      search_chunks();
      if (found.size() == before || deltas_.is_saturated()) break;
    }
  }

  std::map<std::size_t, std::uint64_t> found;  ///< Recorded values, by row.
  bool is_complete() const { return missing_hash_ == 0; }

 private:
  /// Reads `leaf` into `cells_` with the recovered values applied. Rows that only the recorded run
  /// has start as zero.
  RowRange read_leaf(std::size_t leaf) {
    const RowRange replayed_range = get_leaf_range(leaf, rows_[1]);
    cells_.fill({});
    if (replayed_range.size() > 0)
      copy_cells(known_.view, column_.column_ref, replayed_range, cells_.data());
    const RowRange range = get_leaf_range(leaf, rows_[0]);
    if (!guess_.empty()) store_leaf(guess_, range, width_, cells_.data());
    for (auto entry = found.lower_bound(range.first);
         entry != found.end() && entry->first < range.end; ++entry) {
      store_cell(cells_.data(), width_, entry->first - range.first, entry->second);
    }
    return range;
  }

  /// Hashes the first `rows` of `cells_` as `leaf`, and stores the result in `hash`. Returns each
  /// bucket's change since the previous call.
  std::vector<CellsDigest> update_sketch(std::size_t leaf, std::size_t rows, std::uint64_t& hash) {
    std::vector<CellsDigest> change;
    hash = sketch_.hash_leaf(leaf, cells_.data(), width_, rows).hash;
    sketch_.apply_changes(change);
    return change;
  }

  /// Calls `edit`, which changes `cells_` and returns the leaf's new row count, and subtracts its
  /// effect from the bucket deltas.
  template <class Edit>
  void change_leaf(std::size_t leaf, std::size_t rows, const Edit& edit) {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    update_sketch(leaf, rows, before);
    const std::vector<CellsDigest> change = update_sketch(leaf, edit(), after);
    for (std::size_t bucket = 0; bucket < change.size(); ++bucket)
      deltas_.subtract(bucket, change[bucket]);
    missing_hash_ -= after - before;
  }

  void match_row_counts() {
    const auto [min_rows, max_row_count] = std::minmax(rows_[0], rows_[1]);
    for (std::size_t leaf = min_rows / leaf_rows;
         min_rows != max_row_count && leaf * leaf_rows < max_row_count; ++leaf) {
      const RowRange range = read_leaf(leaf);
      change_leaf(leaf, get_leaf_range(leaf, rows_[1]).size(), [&] { return range.size(); });
    }
  }

  void apply_guess(std::span<const std::uint64_t> guess) {
    for (std::size_t leaf = 0; leaf * leaf_rows < rows_[0]; ++leaf) {
      const RowRange range = read_leaf(leaf);
      change_leaf(leaf, range.size(), [&] {
        store_leaf(guess, range, width_, cells_.data());
        return range.size();
      });
    }
    guess_ = guess;
  }

  void search_chunks() {
    for (const DifferingChunk& chunk : column_.chunks) {
      const std::size_t end = std::min(chunk.rows.end, rows_[0]);
      for (std::size_t row = chunk.rows.first; row < end && !is_complete(); row += leaf_rows) {
        search_leaf(row / leaf_rows);
      }
    }
  }

  void search_leaf(std::size_t leaf) {
    const RowRange range = read_leaf(leaf);
    LeafLanes lanes(cells_.data(), width_, range);
    for (std::size_t row = range.first; row < range.end; ++row) {
      const std::uint64_t raw = load_cell(cells_.data(), width_, row - range.first);
      for (const std::size_t bucket : get_row_buckets(row)) {
        if (bucket == no_bucket || deltas_.get_parity(bucket) == 0) continue;
        const std::uint64_t other = raw ^ deltas_.get_parity(bucket);
        if (!deltas_.has_hash(bucket, lanes.compute_hash_delta(bucket, row, raw, other)) ||
            other > get_cell_mask(column_.type)) {
          continue;
        }
        change_leaf(leaf, range.size(), [&] {
          store_cell(cells_.data(), width_, row - range.first, other);
          return range.size();
        });
        found[row] = other;
        lanes = LeafLanes(cells_.data(), width_, range);
        break;
      }
    }
  }

  HashedState known_;
  const DifferingColumn& column_;
  std::size_t width_;
  std::array<std::size_t, 2> rows_;
  BucketDeltas deltas_;
  std::uint64_t missing_hash_;
  std::span<const std::uint64_t> guess_;
  ColumnSketch sketch_;
  alignas(8) std::array<std::byte, leaf_rows * 8> cells_ = {};
};

/// Returns a cell for a row that only `run` has, identified by `raw`, the value of its first
/// column.
DifferingCell make_unmatched_row(const Simulation& world, ColumnRef key, std::size_t run,
                                 std::size_t row, std::uint64_t raw) {
  DifferingCell cell{.row = row};
  cell.values[run] =
      run == 0 ? make_recorded_value(world, key, raw) : make_cell_value(world, key, raw);
  if (world.schema()[key].type == Type::id) {
    cell.entity = raw;
  } else {
    cell.key = world.schema()[key].name + " " + cell.values[run]->text;
  }
  return cell;
}

/// Returns the rows that only one run has. `key` is a table's first column, with all its differing
/// cells.
std::vector<DifferingCell> find_unmatched_rows(const Simulation& world,
                                               const DifferingColumn& key) {
  std::multimap<std::uint64_t, std::size_t> recorded;
  for (const DifferingCell& cell : key.cells) {
    if (cell.values[0]) recorded.emplace(cell.values[0]->raw, cell.row);
  }
  std::vector<DifferingCell> rows;
  for (const DifferingCell& cell : key.cells) {
    if (!cell.values[1]) continue;
    const auto moved = recorded.find(cell.values[1]->raw);
    if (moved == recorded.end()) {
      rows.push_back(make_unmatched_row(world, key.column_ref, 1, cell.row, cell.values[1]->raw));
    } else {
      recorded.erase(moved);
    }
  }
  for (const auto& [raw, row] : recorded)
    rows.push_back(make_unmatched_row(world, key.column_ref, 0, row, raw));
  return rows;
}

void recover_column(const Simulation& world, const Digest& recorded, StepDigestPair step_digests,
                    DifferingColumn& column) {
  const std::size_t rows = recorded.tables[column.column_ref.table].rows;
  const std::size_t replayed_rows = world.rows(column.column_ref.table);
  // Bound the allocation, since the file's row count is untrusted.
  if (rows > 2 * replayed_rows + chunk_rows) return;
  ColumnRecovery recovery({world, world.digest()}, recorded, step_digests, column);
  const auto [min_rows, max_row_count] = std::minmax(rows, replayed_rows);
  const bool has_all_cells = recovery.is_complete() && max_row_count - min_rows <= leaf_rows;
  for (std::size_t row = min_rows; has_all_cells && row < max_row_count; ++row)
    recovery.found.try_emplace(row, 0);
  for (const auto& [row, raw] : recovery.found) {
    DifferingCell cell = row < replayed_rows ? make_dense_cell(world, column.column_ref, row, raw)
                                             : DifferingCell{.row = row};
    if (row >= replayed_rows) cell.values[0] = make_recorded_value(world, column.column_ref, raw);
    if (row >= rows) cell.values[0].reset();
    column.cells.push_back(std::move(cell));
  }
  if (has_all_cells) column.cell_count = column.cells.size();
}

/// Removes the cells past the end of the shorter table. Other rows may have moved there, so such a
/// position proves no missing row, unless its key is one that the replay has nowhere.
void remove_unproven_unmatched_cells(const Simulation& world, DifferingColumn& column) {
  std::vector<std::uint64_t> keys;
  if (column.column_ref.column == 0)
    keys = read_cells(world, column.column_ref, {0, world.rows(column.column_ref.table)});
  std::ranges::sort(keys);
  std::erase_if(column.cells, [&](const DifferingCell& cell) {
    if (cell.values[0] && cell.values[1]) return false;
    return column.column_ref.column != 0 || !cell.values[0] ||
           std::ranges::binary_search(keys, cell.values[0]->raw);
  });
  if (column.cell_count != 0) column.cell_count = column.cells.size();
}

/// Returns whether the runs may have different entities at `row`.
bool may_differ_at(const DifferingColumn& key, std::size_t row) {
  if (key.cell_count != 0) return std::ranges::contains(key.cells, row, &DifferingCell::row);
  return std::ranges::contains(key.chunks, row / chunk_rows, &DifferingChunk::chunk);
}

}  // namespace

std::vector<std::uint64_t> shift_replayed_cells(const HashedState& known, const Digest& recorded,
                                                ColumnRef column, std::size_t row) {
  std::vector<std::uint64_t> cells =
      read_cells(known.view, column, {0, known.view.rows(column.table)});
  const auto position = cells.begin() + static_cast<std::ptrdiff_t>(row);
  if (recorded.tables[column.table].rows < cells.size()) {
    cells.erase(position);
  } else {
    cells.insert(position, compute_unmatched_cell(known, recorded, column));
  }
  return cells;
}

// An inserted or deleted row shifts all later rows, so every bucket may differ. But the parities of
// the two columns differ by that row's cell, so only its index remains to be searched.
std::optional<RowRange> find_shifting_rows(const HashedState& known, const Digest& recorded,
                                           const DifferingColumn& column) {
  const ColumnRef column_ref = column.column_ref;
  const std::size_t rows = recorded.tables[column_ref.table].rows;
  const auto replayed = read_cells(known.view, column_ref, {0, known.view.rows(column_ref.table)});
  const bool is_insertion = rows == replayed.size() + 1;
  if ((!is_insertion && rows + 1 != replayed.size()) || column.chunks.empty()) return std::nullopt;
  const RowRange range = column.chunks[0].rows;
  if (range.size() == 0 || range.end > std::max(rows, replayed.size())) return std::nullopt;
  const std::uint64_t unmatched = compute_unmatched_cell(known, recorded, column_ref);
  const std::size_t width = get_cell_width(column.type);
  std::vector<std::uint64_t> cells = shift_replayed_cells(known, recorded, column_ref, range.first);
  alignas(8) std::array<std::byte, leaf_rows * 8> buffer;
  const auto hash_leaf = [&](std::size_t leaf) {
    const RowRange leaf_range = get_leaf_range(leaf, rows);
    store_leaf(cells, leaf_range, width, buffer.data());
    return leaf_range.size() == 0 ? 0 : hash_leaves(buffer.data(), width, leaf_range).hash;
  };
  std::uint64_t other_leaves_hash = 0;
  for (std::size_t row = range.first; row < range.end; ++row) {
    const std::size_t leaf = row / leaf_rows;
    if (row > range.first) cells[row - 1] = replayed[row - 1];
    if (is_insertion) cells[row] = unmatched;
    if (row % leaf_rows == 0) {
      other_leaves_hash = 0;
      for (std::size_t other = 0; other * leaf_rows < rows; ++other)
        other_leaves_hash += other == leaf ? 0 : hash_leaf(other);
    }
    const std::vector<std::uint64_t>& longer = is_insertion ? cells : replayed;
    if (longer[row] != unmatched ||
        other_leaves_hash + hash_leaf(leaf) != recorded[column_ref].hash) {
      continue;
    }
    RowRange found{row, row + 1};
    while (found.end < longer.size() && longer[found.end] == unmatched) ++found.end;
    return found;
  }
  return std::nullopt;
}

std::optional<std::vector<std::uint64_t>> recover_entire_column(const HashedState& known,
                                                                const Digest& recorded,
                                                                StepDigestPair step_digests,
                                                                const DifferingColumn& column,
                                                                std::vector<std::uint64_t> guess) {
  const ColumnRecovery recovery(known, recorded, step_digests, column, guess);
  if (!recovery.is_complete()) return std::nullopt;
  for (const auto& [row, raw] : recovery.found) guess[row] = raw;
  return guess;
}

void recover_dense_cells(const Simulation& world, const Digest& recorded,
                         StepDigestPair step_digests, std::size_t table, Desync& desync) {
  const std::size_t keys = count_identifying_columns(world.schema().tables[table]);
  std::vector<DifferingColumn*> differing_keys;
  for (DifferingColumn& column : desync.columns) {
    if (column.column_ref.table != table) continue;
    if (column.cells.empty()) recover_column(world, recorded, step_digests, column);
    if (column.column_ref.column < keys) differing_keys.push_back(&column);
    if (keys > 0 && column.column_ref.column > 0) remove_unproven_unmatched_cells(world, column);
    for (DifferingCell& cell : column.cells) {
      const auto may_differ = [&](const DifferingColumn* key) {
        return may_differ_at(*key, cell.row);
      };
      if (!cell.values[0] || std::ranges::none_of(differing_keys, may_differ)) continue;
      cell.entity.reset();
      cell.key.clear();
      cell.label.clear();
    }
  }
  if (differing_keys.empty() || differing_keys[0]->column_ref.column != 0) return;
  DifferingColumn& key = *differing_keys[0];
  std::vector<DifferingCell> rows;
  if (key.cell_count != 0) {
    rows = find_unmatched_rows(world, key);
  } else if (const auto shifting = find_shifting_rows({world, world.digest()}, recorded, key)) {
    // The items of a list share their owner's id, so the last row is the unmatched one.
    rows = {make_unmatched_row(
        world, key.column_ref, recorded.tables[table].rows > world.rows(table) ? 0 : 1,
        shifting->end - 1,
        compute_unmatched_cell({world, world.digest()}, recorded, key.column_ref))};
  }
  if (rows.empty()) return remove_unproven_unmatched_cells(world, key);
  key.cell_count = rows.size();
  key.cells = std::move(rows);
}

}  // namespace mka::diff
