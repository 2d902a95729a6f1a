#include <algorithm>
#include <mka/internal/chunk_reader.hpp>
#include <mka/internal/numbers.hpp>
#include <span>
#include <vector>

#include <mka/internal/divergence/recovery.hpp>
#include <mka/internal/divergence/single_cell_recovery.hpp>

namespace mka::diff {
namespace {

constexpr int max_keyed_rounds = 4;

/// Recovers the differing rows of a keyed table by peeling the sketch. A row has the same buckets
/// in every column, so all columns are searched together.
class RowRecovery {
 public:
  RowRecovery(const Simulation& world, const Digest& recorded, StepDigestPair step_digests,
              std::size_t table)
      : world_(world), table_(table), info_(world.schema().tables[table]) {
    for (std::size_t column = 0; column < info_.columns.size(); ++column) {
      const ColumnRef column_ref{table, column};
      deltas_.emplace_back(step_digests, column_ref);
      missing_hashes_.push_back(recorded[column_ref].hash - world.digest()[column_ref].hash);
    }
    for (int round = 0; round < max_keyed_rounds && !is_complete(); ++round) {
      const std::size_t before = found.size();
      find_unmatched_keyed_rows();
      find_changed_rows();
      if (found.size() == before) break;
    }
    for (RowPair& pair : found) pair.row = find_row_index(pair.get_existing_row());
    std::ranges::sort(found, {}, &RowPair::get_existing_row);
  }

  std::vector<RowPair> found;
  bool is_complete() const {
    return std::ranges::all_of(missing_hashes_, [](std::uint64_t hash) { return hash == 0; });
  }

 private:
  KeyedRow get_parities(std::size_t bucket) const {
    KeyedRow row;
    for (std::size_t column = 0; column < deltas_.size(); ++column) {
      row.push_back(deltas_[column].get_parity(bucket) & get_cell_mask(info_.columns[column].type));
    }
    return row;
  }

  RowBuckets get_row_buckets(std::span<const std::uint64_t> row) const {
    return get_key_buckets(hash_key(row.first(info_.get_key_column_count())));
  }

  /// Accepts `pair` if it accounts for the entire delta of `bucket`, and returns whether it does.
  bool try_accept_pair(const RowPair& pair, std::size_t bucket) {
    const RowBuckets buckets = get_row_buckets(pair.get_existing_row());
    if (!std::ranges::contains(buckets, bucket)) return false;
    for (std::size_t column = deltas_.size(); column-- > 0;) {
      if (!deltas_[column].has_hash(bucket, pair.compute_delta(info_, column).hash)) return false;
    }
    for (std::size_t column = 0; column < deltas_.size(); ++column) {
      const CellsDigest change = pair.compute_delta(info_, column);
      missing_hashes_[column] -= change.hash;
      for (const std::size_t own : buckets) {
        if (own != no_bucket) deltas_[column].subtract(own, change);
      }
    }
    found.push_back(pair);
    return true;
  }

  /// Finds rows that only one run has. Alone in a bucket, such a row equals the difference of the
  /// bucket's XORs, key included.
  void find_unmatched_keyed_rows() {
    for (std::size_t bucket = 0; bucket < max_buckets; ++bucket) {
      if (!deltas_[0].has_difference(bucket)) continue;
      const KeyedRow row = get_parities(bucket);
      if (try_accept_pair({.recorded = row, .replayed = {}}, bucket)) continue;
      try_accept_pair({.recorded = {}, .replayed = row}, bucket);
    }
  }

  void find_changed_rows() {
    const auto values = std::span(deltas_).subspan(info_.get_key_column_count());
    for_each_row(world_, table_, deltas_.size(),
                 [&](std::size_t, std::span<const std::uint64_t> row) {
                   for (const std::size_t bucket : get_row_buckets(row)) {
                     const auto changed = [&](const BucketDeltas& value) {
                       return value.get_parity(bucket) != 0;
                     };
                     if (bucket == no_bucket || deltas_[0].has_difference(bucket) ||
                         std::ranges::none_of(values, changed))
                       continue;
                     RowPair pair{get_parities(bucket), {row.begin(), row.end()}};
                     for (std::size_t column = 0; column < row.size(); ++column)
                       pair.recorded[column] ^= row[column];
                     if (try_accept_pair(pair, bucket)) break;
                   }
                 });
  }

  /// Returns the index at which the replayed table has `row`, or would insert it.
  std::size_t find_row_index(const KeyedRow& row) const {
    return find_partition_row({0, world_.rows(table_)}, [&](std::size_t other) {
      for (std::size_t column = 0; column < info_.get_key_column_count(); ++column) {
        const std::uint64_t raw = read_cell(world_, {table_, column}, other);
        if (raw != row[column]) return raw < row[column];
      }
      return false;
    });
  }

  const Simulation& world_;
  std::size_t table_;
  const TableInfo& info_;
  std::vector<BucketDeltas> deltas_;
  std::vector<std::uint64_t> missing_hashes_;
};

}  // namespace

void recover_keyed_rows(const Simulation& world, const Digest& recorded,
                        StepDigestPair step_digests, std::size_t table, Desync& desync) {
  const auto is_recovered = [&](const DifferingColumn& column) {
    return column.column_ref.table == table && !column.cells.empty();
  };
  if (std::ranges::any_of(desync.columns, is_recovered)) return;
  const RowRecovery recovery(world, recorded, step_digests, table);
  for (DifferingColumn& column : desync.columns) {
    if (column.column_ref.table != table) continue;
    for (const RowPair& pair : recovery.found) add_keyed_cell(world, pair, column);
    if (recovery.is_complete()) column.cell_count = column.cells.size();
  }
}

}  // namespace mka::diff
