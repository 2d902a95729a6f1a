#pragma once

#include <deque>
#include <mka/detail/rules.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/checkpoint_builder.hpp>
#include <mka/workers.hpp>
#include <mka/world.hpp>
#include <optional>
#include <string>
#include <vector>

#include "store/column_index.hpp"
#include "store/dense_table.hpp"
#include "store/entity_table.hpp"
#include "store/keyed_table.hpp"
#include "store/text_pool.hpp"

namespace mka::core {

/// What a restore does with the local cells of entities that exist before and after it.
enum class LocalCells : std::uint8_t { preserved, restored };

/// All of a world's state, with its indices and its fingerprint.
class Store final : public StateView, private detail::CheckpointSource {
 public:
  /// Creates a new state, in which fixed tables are zeroed and the others are empty.
  Store(const Rules& rules, std::uint64_t seed);
  Store(const Rules& rules, const StateView& state, Workers& workers);

  Clock clock;

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return rules_.schema; }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

  /// These three return null if `table` is of another kind.
  DenseTable* get_dense_table(std::size_t table) const { return tables_[table].dense; }
  KeyedTable* get_keyed_table(std::size_t table) const { return tables_[table].keyed; }
  EntityTable* get_entity_table(std::size_t table) const;
  ColumnStore& get_column(ColumnRef column_ref) const {
    return get_dense_table(column_ref.table)->columns[column_ref.column];
  }
  /// Builds the index if no routine declares it, and maintains it from then on. Call between steps.
  ColumnIndex& get_or_add_index(ColumnRef column_ref);
  void set_thread_count(unsigned threads) { identity_.machine = format_machine(threads); }
  TextPool& get_text_pool() { return *text_; }
  std::size_t get_text_bytes() const { return text_ ? text_->get_byte_count() : 0; }
  std::size_t get_arena_bytes() const { return arenas_.front().get_byte_count(); }

  void clear_dirty_bits();
  /// Throws if a reference that was written since the last call is out of range.
  void validate_refs();
  /// Applies pending creations and deletions, and the delete rules. Archives record `step`.
  void apply_changes(std::uint64_t step);
  /// Removes the deleted rows, and regroups.
  void compact_rows(Regrouping strategy);
  /// Frees unused text, if that is due in a step that began with `previous_bytes` of text.
  void collect_text(std::size_t previous_bytes);

  /// Writes the clock into its table, and hashes the dirty leaves.
  void update_fingerprint(Workers& workers);
  const Digest& get_digest() const { return digest_; }
  /// Starts maintaining the sketch buckets of the digest.
  void enable_buckets();
  /// Returns a hash of the columns that `access_set` writes, and of the pending creations and
  /// deletions in its tables. Call it during a step.
  std::uint64_t hash_outputs(const AccessSet& access_set, Workers& workers);

  Identity& edit_identity() { return identity_; }
  /// `world` must be the owner of this store.
  std::shared_ptr<const KeptState> create_checkpoint(const Simulation& world);
  /// Restores `state`, whose schema must match. Call between steps. Throws only if allocation
  /// fails.
  void restore(const KeptState& state, LocalCells locals, Workers& workers);

  void inject_fault(ColumnRef column_ref, std::size_t row, std::int64_t delta);
  /// Rebuilds all indices. Returns the name of the first one that differs from its previous
  /// contents.
  std::optional<std::string> rebuild_indices();

 private:
  class Restorer;
  struct Table {
    DenseTable* dense = nullptr;
    KeyedTable* keyed = nullptr;
  };
  /// The indices and keyed tables that a deletion from `table` affects.
  struct Dependents {
    EntityTable* table;
    std::vector<ColumnIndex*> cascades = {};
    std::vector<ColumnIndex*> clears = {};
    std::vector<ColumnIndex*> own_indices = {};
    std::vector<KeyedTable*> keyed = {};
  };
  struct RefColumn {
    ColumnStore* column;
    const EntityTable* target;
  };
  struct Leaf {
    ColumnStore* column;
    std::size_t index;
  };

  void make_tables(const StateView* state);
  EntityTable* find_target_table(const ColumnInfo& column) const;
  void connect_entities(std::size_t table);
  void connect_dependents();
  void load_cells(const StateView& state, Workers& workers);
  void queue_unhashed_leaves(ColumnStore& column);
  void hash_queued_leaves(Workers& workers);
  void resolve_cascades();
  void build_indices();

  std::uint64_t get_leaf_hash(ColumnRef column_ref, std::size_t leaf) const override;
  bool drain_changed_keys(std::size_t table, std::vector<detail::CheckpointKey>& keys) override;
  void append_rows(std::size_t table, detail::CheckpointKey from,
                   std::optional<detail::CheckpointKey> until,
                   std::vector<std::uint64_t>& words) const override;

  const Rules& rules_;
  Identity identity_;
  Digest digest_;
  std::vector<Table> tables_;
  std::deque<Arena> arenas_;  // The main one, then one for each table that grows without bound.
  std::deque<DenseTable> dense_;
  std::deque<KeyedTable> keyed_;
  std::deque<EntityTable> entities_;
  std::deque<ColumnIndex> indices_;
  std::optional<TextPool> text_;
  DenseTable* clock_row_ = nullptr;
  std::vector<Dependents> dynamic_;
  std::vector<RefColumn> refs_;
  std::vector<Leaf> unhashed_;
  detail::CheckpointBuilder checkpoint_builder_;
};

}  // namespace mka::core
