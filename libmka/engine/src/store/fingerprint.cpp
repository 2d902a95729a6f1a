// Updates the fingerprint tree incrementally from the dirty bits.

#include <algorithm>
#include <utility>

#include <mka/internal/numbers.hpp>
#include <mka/internal/table_shapes.hpp>
#include "store/store.hpp"

namespace mka::core {
namespace {

// A few tens of microseconds of hashing, the minimum that justifies dispatching to a thread.
constexpr std::size_t leaves_per_item = 128;

}  // namespace

void Store::clear_dirty_bits() {
  for (DenseTable& table : dense_) {
    for (ColumnStore& column : table.columns) column.clear_dirty_bits();
  }
}

void Store::enable_buckets() {
  for (KeyedTable& table : keyed_) table.has_buckets = true;
  for (DenseTable& table : dense_) {
    for (ColumnStore& column : table.columns) column.enable_sketch();
  }
}

void Store::queue_unhashed_leaves(ColumnStore& column) {
  column.for_each_leaf(leaf_flag::unhashed,
                       [&](std::size_t leaf) { unhashed_.push_back({&column, leaf}); });
}

void Store::hash_queued_leaves(Workers& workers) {
  if (unhashed_.empty()) return;
  workers.for_each(ceil_div(unhashed_.size(), leaves_per_item), [&](std::size_t item, unsigned) {
    const std::size_t end = std::min(unhashed_.size(), (item + 1) * leaves_per_item);
    for (std::size_t index = item * leaves_per_item; index < end; ++index) {
      const Leaf next = unhashed_[std::min(index + 1, end - 1)];
      unhashed_[index].column->hash_leaf(unhashed_[index].index,
                                         next.column->get_leaf_cells(next.index));
    }
  });
  unhashed_.clear();
}

std::uint64_t Store::hash_outputs(const AccessSet& access_set, Workers& workers) {
  for (const ColumnRef column_ref : access_set.writes) {
    if (get_dense_table(column_ref.table) != nullptr) queue_unhashed_leaves(get_column(column_ref));
  }
  hash_queued_leaves(workers);
  std::uint64_t hash = 0;
  const auto mix_hash = [&](std::uint64_t value) { hash = mix_bits(hash + value); };
  for (const ColumnRef column_ref : access_set.writes) {
    if (schema()[column_ref].local) continue;
    ColumnDigest& digest = digest_.tables[column_ref.table].columns[column_ref.column];
    if (get_dense_table(column_ref.table) != nullptr && get_column(column_ref).is_dirty != 0)
      get_column(column_ref).update_digest(digest);
    mix_hash(digest.hash);
  }
  for (const std::size_t table : access_set.creates_in)
    mix_hash(get_entity_table(table)->hash_creations());
  for (const std::size_t table : access_set.destroys_in)
    mix_hash(get_entity_table(table)->hash_deletions());
  return hash;
}

void Store::update_fingerprint(Workers& workers) {
  const ClockRow row = to_clock_row(clock);
  for (ColumnStore& column : clock_row_->columns) {
    if (column.get(0) != row[column.index]) column.set(0, row[column.index]);
  }

  for (DenseTable& table : dense_) {
    for (ColumnStore& column : table.columns) queue_unhashed_leaves(column);
  }
  hash_queued_leaves(workers);

  for (std::size_t table = 0; table < tables_.size(); ++table) {
    TableDigest& digest = digest_.tables[table];
    bool is_changed = digest.hash == 0;
    if (get_keyed_table(table) != nullptr) {
      is_changed = std::exchange(get_keyed_table(table)->is_dirty, false);
    } else {
      for (ColumnStore& column : get_dense_table(table)->columns) {
        if (column.is_dirty == 0) continue;
        column.update_digest(digest.columns[column.index]);
        column.update_buckets(digest.columns[column.index]);
        is_changed = true;
      }
    }
    if (!is_changed) continue;
    digest.rows = rows(table);
    digest.hash = hash_table(schema().tables[table], digest);
  }
  digest_.fingerprint = hash_world(digest_.tables);
}

}  // namespace mka::core
