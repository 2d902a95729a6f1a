#pragma once

#include <memory>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/shared_strings.hpp>
#include <mka/state/view.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "attached_definition.hpp"
#include "item_list.hpp"
#include "mirror_column.hpp"
#include "object_numbers.hpp"
#include "row_alignment.hpp"
#include "row_copy.hpp"
#include "shared_objects.hpp"

namespace mka::attached {

/// How a capture reads one column.
enum class CellSource : std::uint8_t {
  position,    ///< It is an owner's key or a position, which follow from the order of the rows.
  key,         ///< It is a key, and not a `raw_member`.
  raw_member,  ///< It is in the `RowCopy`, and its bytes are the cell.
  member,      ///< It is in the `RowCopy`, and its getter runs only where its bytes have changed.
  getter,      ///< Its getter runs for each row.
};

/// One table of a `Mirror`.
struct MirrorTable {
  struct Column {
    MirrorColumn cells;
    CellSource source = CellSource::getter;
    /// Of a member that has a fixed offset, once the table has had an item.
    std::optional<std::ptrdiff_t> offset = {};
    /// For `CellSource::member`: the rows whose getter must run in this capture.
    std::vector<std::uint32_t> stale_rows = {};
  };

  std::vector<Column> columns;
  ItemList items;
  AddressIndex address_index;
  /// Set in a restorable game, for a top-level table whose rows are aligned by address.
  ObjectNumbers object_numbers;
  std::vector<std::uint32_t> first_rows = {0};  ///< As in `TableRows`.
  std::optional<RowCopy> row_copy;              ///< Created with the first item.
  /// An item may be a constant that several rows have in turn, so a restore may write to it only if
  /// its row had that object.
  bool may_have_constants = false;
  bool has_offsets = false;
  bool has_unchecked_keys = false;

  // These describe the last capture.
  std::optional<std::vector<RowRun>> splice;  ///< Set if rows were inserted, removed or reordered.
  bool is_realigned = false;                  ///< Its rows or their keys may have changed.
  bool has_moved_items = false;               ///< The address of some row has changed.
};

/// A columnar copy of a game's state at the last capture. The game has no dirty bits, so `capture`
/// compares each item with a row-major copy. Only the cells that differ reach the columns, the
/// pending changes and the hashes.
class Mirror final : public StateView {
 public:
  enum class CapturePoint : std::uint8_t {
    between_steps,
    /// The step is incomplete, so duplicate ids and dangling pointers are allowed.
    within_step,
    /// Between steps, while other threads may read the mirror: only what differs is stored.
    concurrent_with_readers,
  };

  explicit Mirror(const AttachedDefinition& definition);

  /// Updates the copy and the digest from `game` and `clock`. Between steps, throws
  /// `ErrorKind::usage` with the location of a duplicate id or a dangling pointer. The digest then
  /// matches the cells, some of which are from the previous capture.
  void capture(void* game, const Clock& clock, CapturePoint point);
  /// Updates the items and keys of the tables that pointers refer to, and calls no other getter.
  void capture_target_rows(void* game);

  /// Makes each later capture between steps update the digest's buckets.
  void enable_buckets();
  /// Returns the game's memory for a cell at the last capture, or nothing if it has none.
  std::span<const std::byte> get_cell_memory(ColumnRef column, std::size_t row) const;
  /// Returns the cell that the item of `row` has now, among the rows of the last capture.
  std::uint64_t read_current_cell(ColumnRef column, std::size_t row);

  const Digest& get_digest() const { return digest_; }
  const MirrorTable& get_table(std::size_t table) const { return tables_[table]; }
  MirrorTable& get_table(std::size_t table) { return tables_[table]; }
  const MirrorColumn& get_column(ColumnRef column) const {
    return tables_[column.table].columns[column.column].cells;
  }
  MirrorColumn& get_column(ColumnRef column) {
    return tables_[column.table].columns[column.column].cells;
  }
  const std::shared_ptr<detail::SharedStrings>& get_strings() const { return strings_; }

  const Identity& identity() const override { return definition_.identity; }
  const Schema& schema() const override { return definition_.schema; }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  class Collector;

  void begin_capture(CapturePoint point);
  void capture_tables(void* game);
  void find_shared_objects();
  void update_hashes();
  void discard_unused_strings();
  std::string format_row(std::size_t table, std::size_t row) const;
  const std::vector<std::byte>& get_string_bytes() const;

  // mirror_items.cpp
  void collect_items(std::size_t table, void* game);

  // mirror_rows.cpp
  void capture_rows(std::size_t table, void* game);
  void find_member_offsets(std::size_t table);
  void splice_rows(std::size_t table, const ItemList::Addresses& previous_addresses);
  std::size_t compare_items(std::size_t table, std::size_t first_row, bool stops_at_key);
  void update_position_cells(ColumnRef column_ref);
  void require_unique_keys(std::size_t table);

  // mirror_getters.cpp
  void read_keys(std::size_t table);
  void capture_getters(std::size_t table);
  template <class GetRow>
  void call_getter(ColumnRef column_ref, std::span<void* const> items, const GetRow& get_row,
                   std::uint64_t* raw_values);
  std::uint64_t pointer_to_link(std::size_t target, const void* pointer);

  const AttachedDefinition& definition_;
  std::shared_ptr<detail::LeafPool> pool_ = std::make_shared<detail::LeafPool>();
  std::vector<MirrorTable> tables_;  // By index in the schema. That of the strings has no columns.
  std::size_t clock_table_;
  std::optional<std::size_t> string_table_;
  Digest digest_;
  CapturePoint capture_point_ = CapturePoint::between_steps;
  bool is_complete_ = false;     // The last capture reached its end, and found no dangling pointer.
  bool reads_all_cells_ = true;  // This capture cannot rely on the previous one.
  bool has_dangling_pointer_ = false;
  SharingIndex sharing_;

  // Scratch memory for one table.
  std::string scratch_;
  std::vector<std::pair<std::uint64_t, void*>> keyed_items_;
  std::vector<std::uint32_t> first_rows_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint64_t> previous_keys_;
  RowCopy::Differences differences_;
  RowIndex seen_keys_;

  std::shared_ptr<detail::SharedStrings> strings_ = std::make_shared<detail::SharedStrings>();
  std::optional<std::uint64_t> used_string_bytes_;
  mutable std::mutex string_bytes_mutex_;
  mutable std::optional<std::vector<std::byte>> string_bytes_;  // Encoded on first use.
};

/// Throws `thrown` as an `Error` whose cause starts with `location`.
[[noreturn]] void rethrow_with_location(const std::string& location, const std::exception& thrown);

}  // namespace mka::attached
