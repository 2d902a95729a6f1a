#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/snapshot.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka::migrate {

/// A described table and its lists, without the columns that repeat an owner's keys or count
/// positions. Rows and lists can be regrouped in this form, and writing it computes those columns.
struct RowBlock {
  struct Column {
    ColumnInfo info;
    std::vector<std::uint64_t> cells;
  };

  std::string name;                          ///< Without "OWNER@".
  std::vector<std::string> subscript_names;  ///< For the subscripts in `name`.
  std::vector<Dimension> dimensions;
  bool has_key = false;             ///< The first column identifies a row within its container.
  std::vector<std::size_t> starts;  ///< As `find_list_starts` returns them.
  std::vector<Column> columns;
  std::vector<RowBlock> lists;

  std::size_t get_row_count() const { return starts.back(); }
};

/// Identifies a row in one of several blocks.
struct BlockRow {
  std::size_t block = 0;
  std::size_t row = 0;
};

/// Returns whether `a` and `b` have the same columns and lists, with the same types and names.
bool have_same_members(const RowBlock& a, const RowBlock& b);
/// Returns a block of `rows` from `blocks`, which have the same members, in one container.
RowBlock gather_rows(std::span<const RowBlock* const> blocks, std::span<const BlockRow> rows);

/// Returns a copy of the table `name`. The block "world" has the tables whose names start with
/// `table_prefix` as its lists, and has one row even if `state` has no such table.
RowBlock read_row_block(const Snapshot& state, const std::string& name,
                        std::string_view table_prefix);
/// Replaces the tables that `read_row_block` reads for `name` and `table_prefix` with `block`.
void replace_row_block(Snapshot& state, const std::string& name, std::string_view table_prefix,
                       const RowBlock& block);

}  // namespace mka::migrate
