#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/internal/chunk_reader.hpp>
#include <mka/simulation.hpp>
#include <mka/state/kept_state.hpp>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

// A checkpoint is a tree of immutable nodes with the shape of the fingerprint tree. To create the
// next one, the builder descends wherever a hash differs from the previous checkpoint's, copies the
// leaves that it reaches, and shares all other nodes. A keyed table is stored as pages of rows
// instead, and the game reports the keys that it wrote.

namespace mka::detail {

inline constexpr std::size_t leaves_per_chunk = chunk_rows / leaf_rows;

struct CheckpointLeaf {
  std::shared_ptr<const std::byte> cells;
  std::uint64_t hash = 0;
};
using CheckpointChunk = std::array<CheckpointLeaf, leaves_per_chunk>;

/// A table with one key column leaves the second zero.
using CheckpointKey = std::pair<std::uint64_t, std::uint64_t>;

inline CheckpointKey get_checkpoint_key(const TableInfo& info, const std::uint64_t* row) {
  return {row[0], info.get_key_column_count() > 1 ? row[1] : 0};
}

/// One or more neighbouring rows of a keyed table, each as a raw value for every column.
struct CheckpointPage {
  CheckpointKey first_key = {};
  std::size_t first_row = 0;
  std::shared_ptr<const std::vector<std::uint64_t>> words = {};
};

class SharedStrings;

/// The string table of a checkpoint, which is encoded only if it is read.
struct CheckpointStrings {
  std::shared_ptr<const SharedStrings> pool;
  std::uint64_t pool_byte_count = 0;  ///< When the checkpoint was created.
  std::once_flag encoding_flag;
  std::vector<std::byte> encoded;

  /// Returns the table's cells. `state` is a checkpoint that has this table.
  const std::vector<std::byte>& get_cells(const StateView& state);
};

struct CheckpointTable {
  std::size_t rows = 0;
  std::vector<std::vector<std::shared_ptr<const CheckpointChunk>>> columns = {};  ///< Unless keyed.
  std::vector<CheckpointPage> pages = {};                                         ///< If keyed.
  /// If not null, it replaces the members above.
  std::shared_ptr<CheckpointStrings> strings = {};
  std::shared_ptr<const void> source_data = {};  ///< See `CheckpointSource::get_table_data`.

  const CheckpointLeaf& get_leaf(std::size_t column, std::size_t index) const {
    return (*columns[column][index / leaves_per_chunk])[index % leaves_per_chunk];
  }
};

/// Returns the row range of `leaf` in a table of `rows` rows, which is empty past the end.
constexpr RowRange get_leaf_range(std::size_t rows, std::size_t leaf) {
  const std::size_t first = leaf * leaf_rows < rows ? leaf * leaf_rows : rows;
  return {first, rows - first < leaf_rows ? rows : first + leaf_rows};
}

/// The data that a running game supplies to `CheckpointBuilder`, besides its cells and digest.
class CheckpointSource {
 public:
  virtual std::uint64_t get_leaf_hash(ColumnRef column, std::size_t leaf) const = 0;
  /// Returns the cells of `leaf`, which the game will not modify again, or null to have them
  /// copied.
  virtual std::shared_ptr<const std::byte> share_leaf(ColumnRef /*column*/, std::size_t /*leaf*/) {
    return nullptr;
  }
  /// Returns the contents of the pooled cells, or null to have the string table copied.
  virtual std::shared_ptr<const SharedStrings> share_strings() { return nullptr; }
  /// Returns data that the game needs to restore `table`, and that is not state.
  virtual std::shared_ptr<const void> get_table_data(std::size_t /*table*/) { return nullptr; }

  /// Moves the keys that were written or erased since the last call into `keys`, in any order.
  /// Returns false if they are unknown. Only games with keyed tables override this and
  /// `append_rows`.
  virtual bool drain_changed_keys(std::size_t /*table*/, std::vector<CheckpointKey>& /*keys*/) {
    return false;
  }
  /// Appends the rows from the key `from` up to `until`, or to the end, as a page holds them.
  virtual void append_rows(std::size_t /*table*/, CheckpointKey /*from*/,
                           std::optional<CheckpointKey> /*until*/,
                           std::vector<std::uint64_t>& /*words*/) const {}

 protected:
  ~CheckpointSource() = default;
};

class LeafPool;

/// Creates the checkpoints of one running game. It holds only weak references to them.
class CheckpointBuilder {
 public:
  std::shared_ptr<const KeptState> create_checkpoint(const Simulation& world,
                                                     CheckpointSource& source);
  /// Implements `KeptState::create_copy`.
  static std::shared_ptr<const KeptState> copy_state(const StateView& state, const Definition& game,
                                                     Workers& workers);
  /// Returns `state` if it is a checkpoint, and otherwise a copy of it. Throws if `world` cannot
  /// restore it now.
  static std::shared_ptr<const KeptState> prepare_restore(const StateView& state,
                                                          const Simulation& world);

  /// Returns the current contents of the keyed `table`. Call `set_base_checkpoint` before the next
  /// `create_checkpoint`.
  std::shared_ptr<const CheckpointTable> build_current_pages(const TableInfo& info,
                                                             std::size_t table,
                                                             CheckpointSource& source);
  /// Records that the game's state now equals `state`.
  void set_base_checkpoint(const KeptState& state, CheckpointSource& source);

  static const CheckpointTable& get_table(const KeptState& state, std::size_t table) {
    return *state.tables_[table];
  }
  /// Returns whether `state` came from `copy_state`, and so from outside the game, as in a repair.
  static bool is_copy(const KeptState& state) { return state.is_copy_; }

 private:
  /// A chunk whose leaves without cells have yet to be copied.
  struct PendingChunk {
    ColumnRef column;
    std::size_t index;
    CheckpointChunk* chunk;
  };

  std::shared_ptr<const CheckpointTable> plan_table(const KeptState& next, const KeptState* last,
                                                    const StateView& state, std::size_t table,
                                                    CheckpointSource* source);
  bool plan_chunk(const StateView& state, const CheckpointTable* before,
                  const PendingChunk& pending, CheckpointSource& source);
  void fill_chunks(const StateView& state, bool should_hash, Workers& workers);
  std::shared_ptr<const CheckpointTable> build_pages(const TableInfo& info, std::size_t table,
                                                     const KeptState* last,
                                                     CheckpointSource& source);

  std::weak_ptr<const KeptState> last_;
  std::weak_ptr<LeafPool> pool_;
  // Scratch buffers, reused between steps.
  std::vector<PendingChunk> pending_chunks_;
  std::vector<ChunkReader> readers_ = std::vector<ChunkReader>(1);
  std::vector<CheckpointKey> keys_;
};

}  // namespace mka::detail
