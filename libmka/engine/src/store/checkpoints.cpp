// Creating checkpoints of a store, and restoring them in place.
//
// A restore writes only the leaves and keyed rows that differ, and marks them dirty as a step
// would, so the fingerprint and the indices update incrementally. Dirty bits don't show which
// entities left or entered a row, so the id leaves are compared before they are overwritten.

#include <algorithm>
#include <cstring>
#include <mka/internal/numbers.hpp>

#include "store/store.hpp"

namespace mka::core {
namespace {

using detail::CheckpointBuilder;
using detail::CheckpointTable;

constexpr std::size_t restored_leaves_per_item = 64;

std::uint64_t read_checkpoint_cell(const CheckpointTable& table, const ColumnStore& column,
                                   std::size_t row) {
  return load_cell(table.get_leaf(column.index, row / leaf_rows).cells.get(), column.width,
                   row % leaf_rows);
}

/// Calls `visit(row)` for each row that differs between `column` and `target`, or is in only one.
template <class Visit>
void for_each_differing_row(const ColumnStore& column, const CheckpointTable& target,
                            std::span<const std::size_t> differing_leaves, const Visit& visit) {
  const std::size_t common_row_count = std::min(column.table->size(), target.rows);
  for (const std::size_t leaf : differing_leaves) {
    const RowRange range = detail::get_leaf_range(common_row_count, leaf);
    const std::byte* cells = target.get_leaf(column.index, leaf).cells.get();
    for (std::size_t row = range.first; row < range.end; ++row) {
      if (column.get(row) != load_cell(cells, column.width, row - range.first)) visit(row);
    }
  }
  for (std::size_t row = common_row_count; row < std::max(column.table->size(), target.rows); ++row)
    visit(row);
}

/// Iterates over the rows in a keyed table's checkpoint pages.
class PageCursor {
 public:
  PageCursor(const TableInfo& info, const CheckpointTable& table)
      : info_(info), page_(table.pages.begin()), end_(table.pages.end()) {}

  bool is_done() const { return page_ == end_; }
  std::span<const std::uint64_t> get_row() const {
    return std::span(*page_->words).subspan(word_, info_.columns.size());
  }
  Key get_key() const {
    const detail::CheckpointKey found = detail::get_checkpoint_key(info_, get_row().data());
    return {found.first, found.second};
  }
  void advance() {
    word_ += info_.columns.size();
    if (word_ == page_->words->size()) skip_page();
  }
  bool shares_page_with(const PageCursor& other) const {
    return !is_done() && !other.is_done() && page_->words == other.page_->words &&
           word_ == other.word_;
  }
  void skip_page() {
    ++page_;
    word_ = 0;
  }

 private:
  const TableInfo& info_;
  std::vector<detail::CheckpointPage>::const_iterator page_;
  std::vector<detail::CheckpointPage>::const_iterator end_;
  std::size_t word_ = 0;
};

void restore_keyed_table(KeyedTable& table, const CheckpointTable& current,
                         const CheckpointTable& target) {
  PageCursor current_cursor(table.info, current);
  PageCursor target_cursor(table.info, target);
  while (!current_cursor.is_done() || !target_cursor.is_done()) {
    if (current_cursor.shares_page_with(target_cursor)) {
      current_cursor.skip_page();
      target_cursor.skip_page();
    } else if (target_cursor.is_done() ||
               (!current_cursor.is_done() && current_cursor.get_key() < target_cursor.get_key())) {
      table.erase(current_cursor.get_key());
      current_cursor.advance();
    } else {
      const bool exists =
          !current_cursor.is_done() && current_cursor.get_key() == target_cursor.get_key();
      if (!exists || !std::ranges::equal(current_cursor.get_row(), target_cursor.get_row()))
        table.put_unchecked(target_cursor.get_key(),
                            target_cursor.get_row().data() + table.info.get_key_column_count());
      if (exists) current_cursor.advance();
      target_cursor.advance();
    }
  }
  table.apply_pending_changes();
}

}  // namespace

class Store::Restorer {
 public:
  Restorer(Store& store, const KeptState& state, LocalCells locals)
      : store_(store),
        state_(state),
        locals_(locals),
        is_external_state_(CheckpointBuilder::is_copy(state)) {}

  void run(Workers& workers) {
    store_.clear_dirty_bits();
    const bool has_grown = reserve_capacity();
    for (std::size_t table = 0; table < store_.tables_.size(); ++table) {
      if (store_.get_dense_table(table) != nullptr) plan_table(table);
    }
    copy_leaves(workers);
    for (const LocalCell& cell : local_cells_)
      store_cell(cell.column->data, cell.column->width, cell.row, cell.raw);
    for (std::size_t table = 0; table < store_.tables_.size(); ++table) {
      KeyedTable* keyed = store_.get_keyed_table(table);
      if (keyed == nullptr ||
          store_.digest_.tables[table].hash == state_.digest().tables[table].hash)
        continue;
      restore_keyed_table(
          *keyed, *store_.checkpoint_builder_.build_current_pages(keyed->info, table, store_),
          CheckpointBuilder::get_table(state_, table));
    }
    if (has_grown || is_external_state_) return store_.build_indices();
    update_indices();
  }

 private:
  struct LeafCopy {
    ColumnStore* column;
    std::size_t leaf;
    const std::byte* cells;
  };
  struct LocalCell {
    ColumnStore* column;
    std::size_t row;
    std::uint64_t raw;
  };
  /// How the ids of a dynamic table or an archive change.
  struct IdChanges {
    DenseTable* table;
    std::vector<std::uint64_t> removed_ids = {};  // Ids that leave their row, perhaps for another.
    std::vector<std::size_t> reassigned_rows = {};  // Rows that get another id.
  };

  bool reserve_capacity() {
    bool has_grown = false;
    for (std::size_t table = 0; table < store_.tables_.size(); ++table) {
      if (store_.get_dense_table(table) != nullptr)
        has_grown |= store_.get_dense_table(table)->reserve(state_.rows(table));
    }
    if (!has_grown) return false;
    for (const Dependents& dependents : store_.dynamic_)
      dependents.table->free_slots->reserve(dependents.table->slots->capacity());
    for (EntityTable& table : store_.entities_) table.refresh_view();
    return true;
  }

  /// An external state may be restored to repair an untracked write, which no hash reflects, so its
  /// leaves are compared byte by byte.
  void find_differing_leaves(ColumnRef column_ref, const CheckpointTable& target) {
    const ColumnStore& column = store_.get_column(column_ref);
    const bool compares_bytes = is_external_state_ || column.info->local;
    differing_leaves_.clear();
    for (std::size_t leaf = 0; leaf * leaf_rows < target.rows; ++leaf) {
      const std::size_t chunk = leaf / detail::leaves_per_chunk;
      if (!compares_bytes && store_.digest_[column_ref].get_chunk_hash(chunk) ==
                                 state_.digest()[column_ref].get_chunk_hash(chunk)) {
        leaf += detail::leaves_per_chunk - 1;
        continue;
      }
      const detail::CheckpointLeaf& target_leaf = target.get_leaf(column_ref.column, leaf);
      const RowRange range = detail::get_leaf_range(target.rows, leaf);
      if (target_leaf.hash != column.get_leaf_hash(leaf) ||
          range != detail::get_leaf_range(column.table->size(), leaf) ||
          (compares_bytes && std::memcmp(target_leaf.cells.get(), column.get_leaf_cells(leaf),
                                         range.size() * column.width) != 0)) {
        differing_leaves_.push_back(leaf);
      }
    }
  }

  void plan_table(std::size_t index) {
    DenseTable& table = *store_.get_dense_table(index);
    const CheckpointTable& target = CheckpointBuilder::get_table(state_, index);
    const TableKind kind = table.info.kind;
    for (ColumnStore& column : table.columns) {
      if (column.info->local && locals_ == LocalCells::preserved) {
        if (kind == TableKind::dynamic) plan_local_cells(column, target);
        continue;
      }
      find_differing_leaves({index, column.index}, target);
      for (const std::size_t leaf : differing_leaves_)
        copies_.push_back({&column, leaf, target.get_leaf(column.index, leaf).cells.get()});
      if (kind == TableKind::text) evict_text(column, target);
      if (column.index == 0 && get_traits(kind).has_id_column) plan_id_changes(column, target);
    }
    if (table.size() != target.rows) table.resize(target.rows);
  }

  void plan_id_changes(const ColumnStore& ids, const CheckpointTable& target) {
    IdChanges& changes = id_changes_.emplace_back(IdChanges{ids.table});
    for_each_differing_row(ids, target, differing_leaves_, [&](std::size_t row) {
      if (row < ids.table->size()) changes.removed_ids.push_back(ids.get(row));
      if (row < target.rows) changes.reassigned_rows.push_back(row);
    });
  }

  /// A surviving entity's local cell moves to its new row. A restored entity gets the checkpoint's.
  void plan_local_cells(ColumnStore& column, const CheckpointTable& target) {
    const DenseTable& table = *column.table;
    for (const std::size_t row : id_changes_.back().reassigned_rows) {
      const auto current_row =
          table.entities->find(read_checkpoint_cell(target, table.columns[0], row));
      local_cells_.push_back(
          {&column, row,
           current_row ? column.get(*current_row) : read_checkpoint_cell(target, column, row)});
    }
  }

  void evict_text(const ColumnStore& bytes, const CheckpointTable& target) {
    std::size_t first = bytes.table->size();
    for_each_differing_row(bytes, target, differing_leaves_,
                           [&](std::size_t row) { first = std::min(first, row); });
    store_.get_text_pool().evict_from(first);
  }

  void copy_leaves(Workers& workers) {
    const auto copy_item = [&](std::size_t item, unsigned) {
      const std::size_t end = std::min(copies_.size(), (item + 1) * restored_leaves_per_item);
      for (std::size_t index = item * restored_leaves_per_item; index < end; ++index) {
        const auto [column, leaf, cells] = copies_[index];
        const RowRange range = detail::get_leaf_range(column->table->size(), leaf);
        std::memcpy(column->data + range.first * column->width, cells,
                    range.size() * column->width);
        column->mark_written(range);
        column->hash_leaf(leaf, copies_[std::min(index + 1, end - 1)].cells);
      }
    };
    workers.for_each(ceil_div(copies_.size(), restored_leaves_per_item), copy_item);
  }

  void update_indices() {
    for (const IdChanges& changes : id_changes_) {
      for (EntityTable& table : store_.entities_) {
        if (&table.cells == changes.table)
          table.replace_rows(changes.removed_ids, changes.reassigned_rows);
        if (table.archive == changes.table)
          table.replace_archived_rows(changes.removed_ids, changes.reassigned_rows);
      }
    }
    for (EntityTable& table : store_.entities_) {
      const auto key = table.cells.info.find_group_key();
      if (key && table.grouping && table.cells.columns[*key].is_dirty != 0)
        table.grouping->rebuild();
      table.refresh_view();
    }
    for (ColumnIndex& index : store_.indices_) {
      for (const IdChanges& changes : id_changes_) {
        if (changes.table != index.get_column().table) continue;
        for (const std::uint64_t id : changes.removed_ids) {
          if (!changes.table->entities->find(id)) index.remove_member(id);
        }
        for (const std::size_t row : changes.reassigned_rows) index.get_column().mark_dirty(row);
      }
      index.apply_writes();
    }
  }

  Store& store_;
  const KeptState& state_;
  LocalCells locals_;
  bool is_external_state_;
  std::vector<std::size_t> differing_leaves_;  // Of the current column.
  std::vector<LeafCopy> copies_;
  std::vector<LocalCell> local_cells_;
  std::vector<IdChanges> id_changes_;
};

std::shared_ptr<const KeptState> Store::create_checkpoint(const Simulation& world) {
  return checkpoint_builder_.create_checkpoint(world, *this);
}

void Store::restore(const KeptState& state, LocalCells locals, Workers& workers) {
  Restorer(*this, state, locals).run(workers);
  checkpoint_builder_.set_base_checkpoint(state, *this);
  clock = state.clock();
  update_fingerprint(workers);
  clear_dirty_bits();
}

std::uint64_t Store::get_leaf_hash(ColumnRef column_ref, std::size_t leaf) const {
  return get_column(column_ref).get_leaf_hash(leaf);
}

bool Store::drain_changed_keys(std::size_t table, std::vector<detail::CheckpointKey>& keys) {
  return get_keyed_table(table)->drain_changed_keys(keys);
}

void Store::append_rows(std::size_t table, detail::CheckpointKey from,
                        std::optional<detail::CheckpointKey> until,
                        std::vector<std::uint64_t>& words) const {
  const KeyedTable& source = *get_keyed_table(table);
  auto [node, index] = source.get_rows().lower_bound({from.first, from.second});
  for (; node != nullptr; node = node->next, index = 0) {
    for (; index < node->count; ++index) {
      const std::uint64_t* row = node->get_row(index);
      if (until && detail::CheckpointKey(row[0], row[1]) >= *until) return;
      words.insert(words.end(), row, row + source.info.get_key_column_count());
      words.insert(words.end(), row + SortedRows::key_words, row + node->stride);
    }
  }
}

}  // namespace mka::core
