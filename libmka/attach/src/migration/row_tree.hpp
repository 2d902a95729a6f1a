#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/attach/described_editor.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <vector>

#include "attached_definition.hpp"

namespace mka::attached {

/// Tracks which container holds each row of a state while a migration edits it.
///
/// In a save, owners and pointer targets are identified by key or by position, and a migration may
/// change both. So the constructor turns each pointer into a link to a row number, and records
/// each row's owner. Edits then only append rows or mark them as removed. `finish` puts the rows in
/// their final order, and writes positions, owner keys and pointers again.
class RowTree {
 public:
  using Row = DescribedEditor::Row;

  RowTree(Snapshot& state, const AttachedDefinition& game);

  /// Starts tracking `table`, which must come after its owner.
  void track_table(std::size_t table);
  const std::vector<std::size_t>& get_list_tables(std::size_t table) const {
    return tables_[table].lists;
  }
  /// Returns the column of the game's own key. A position is no such key.
  std::optional<std::size_t> get_key_column(std::size_t table) const;
  /// Returns the container that `owner` selects, after checking that `table` has it.
  std::size_t get_container(std::size_t table, std::optional<std::size_t> owner) const;
  std::size_t get_container(Row row) const { return tables_[row.table].containers[row.number]; }
  /// Throws if `row` has a number that its table has not allocated.
  bool is_removed(Row row) const;
  void require_row(Row row) const;
  const std::vector<std::size_t>& list_rows(std::size_t table, std::size_t container);

  /// Gives a container of `table` its unset elements, if it is an array.
  void add_array_elements(std::size_t table, std::size_t container);
  Row insert_row(std::size_t table, std::size_t container, std::size_t index);
  Row copy_row(Row row, std::size_t container);
  void move_row(Row row, std::size_t container, std::size_t index);
  void remove_row(Row row);

  void finish();

 private:
  struct Container {
    std::vector<std::size_t> rows;
    bool has_removed_rows = false;
  };
  struct Table {
    std::optional<std::size_t> owner;
    std::vector<std::size_t> lists;
    bool has_positions = false;       ///< Its last key column counts the rows of each container.
    std::size_t array_length = 0;     ///< 0 unless each container is an array.
    std::vector<Container> contents;  ///< One for each row of the owner, or else one.
    std::vector<std::size_t> containers;  ///< For each row: its index in `contents`.
    std::vector<bool> removed;
    std::vector<std::size_t> final_order;
    std::vector<std::size_t> final_indices;  ///< The inverse of `final_order`.
  };

  const TableInfo& get_info(std::size_t table) const { return state_.schema().tables[table]; }
  std::size_t count_owner_keys(std::size_t table) const;
  std::vector<ColumnRef> list_pointer_columns() const;
  void convert_links_to_row_numbers(ColumnRef column);
  void require_valid_index(std::size_t table, std::size_t container, std::size_t index);
  void link_row(Row row, std::size_t container, std::size_t index);
  Row append_row(std::size_t table, std::size_t container, std::size_t index);

  void remove_rows_keyed_by_removed_rows(std::size_t table);
  void order_rows(std::size_t table);
  void write_pointers(ColumnRef column);
  void write_owner_keys(std::size_t table);
  void require_unique_keys(std::size_t table);
  void remove_unused_masks(std::size_t table);

  Snapshot& state_;
  const AttachedDefinition& game_;
  std::vector<Table> tables_;
  std::vector<std::size_t> tracked_;  ///< Each described table, after its owner.
};

/// Gives `column` the type and names of `info`, with `cells` as its raw values.
void replace_column(Snapshot& state, ColumnRef column, ColumnInfo info,
                    const std::vector<std::uint64_t>& cells);
/// Marks a cell as unset or as set.
void mark_unset(Snapshot& state, ColumnRef column, std::size_t row, bool is_unset);

}  // namespace mka::attached
