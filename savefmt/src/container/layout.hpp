#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/save/save.hpp>
#include <vector>

#include "container/frame.hpp"
#include "container/metadata.hpp"

namespace mka::container {

/// Numbers a state's blocks in file order: by table, then column, then block.
class Layout {
 public:
  /// Throws `ErrorKind::damaged` if the row counts in `metadata` are invalid for its schema.
  explicit Layout(const Metadata& metadata);

  std::uint64_t get_block_count() const { return block_count_; }
  /// Returns the total decoded size in bytes of all cells.
  std::uint64_t get_cell_bytes() const { return cell_bytes_; }

  bool contains(BlockId id) const;
  std::size_t get_block_index(BlockId id) const;
  RowRange get_block_rows(BlockId id) const {
    return get_chunk_range(tables_[id.column.table].row_count, id.block);
  }
  /// Returns all blocks in file order. If the row counts are untrusted, check `get_block_count()`
  /// first.
  std::vector<BlockId> list_blocks() const;

 private:
  struct Table {
    std::size_t row_count = 0;
    std::size_t column_count = 0;
    std::uint64_t first_block = 0;
  };

  std::vector<Table> tables_;
  std::uint64_t block_count_ = 0;
  std::uint64_t cell_bytes_ = 0;
};

/// Builds the fingerprint tree from `index`. Throws `ErrorKind::damaged` if its list lengths do not
/// match `layout`.
SaveSummary make_summary(const Metadata& index, const Layout& layout);

/// Appends the column parities and keyed chunk hashes of `state` to `index`. `parities` has one
/// entry per block.
void add_column_digests(const StateView& state, const Layout& layout,
                        const std::vector<std::uint64_t>& parities, Metadata& index);

}  // namespace mka::container
