#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "item_list.hpp"
#include "paged_array.hpp"

namespace mka::attached {

/// The number of rows that are compared at once. Their items must fit in the L1 cache.
inline constexpr std::size_t rows_per_block = 256;

/// A row-major copy of the members that have a fixed offset in a table's items.
///
/// The members are covered by *windows* of one size. A comparison loads each window of an item with
/// one instruction, and masks out the bytes that belong to no member. It reads no byte before the
/// first member or after the last.
class RowCopy {
 public:
  struct Member {
    std::size_t column = 0;
    std::ptrdiff_t offset = 0;
    std::size_t size = 0;
  };
  /// The rows of one block that differ from the copy.
  struct Differences {
    std::size_t count = 0;
    std::array<std::uint32_t, rows_per_block> rows;
    std::array<std::byte*, rows_per_block> items;
    std::vector<std::size_t> columns;  ///< Those whose member differs in any of the rows.
  };

  /// `members` must not be empty.
  RowCopy(detail::LeafPool& pool, std::span<const Member> members);

  /// Rearranges the rows as `ChangeLog::Splice` specifies. All members of a new row then differ
  /// from its item in `items`.
  void splice(std::span<const RowRun> runs, const ItemList& items);
  /// Stores in `differences` how the rows `block` of `items` differ from the copy. It is fastest if
  /// `differences` has the result of the previous block.
  void compare(const ItemList& items, RowRange block, Differences& differences);
  /// Copies the items of `differences`, the result of the last `compare`.
  void update(const Differences& differences);

 private:
  static constexpr std::size_t max_window_size = 16;
  /// The bytes of a window that belong to the member of `column`.
  struct Piece {
    std::size_t column = 0;
    std::size_t window = 0;
    std::array<std::byte, max_window_size> mask = {};
  };
  struct Windows {
    std::size_t size = 0;
    std::vector<std::ptrdiff_t> offsets = {};
  };

  static Windows place_windows(std::span<const Member> members);
  template <class Visit>
  void dispatch_on_windows(const Visit& visit) const;
  void list_differing_columns(std::vector<std::size_t>& columns) const;

  Windows windows_;
  bool are_windows_adjacent_;
  std::vector<std::byte> masks_;           // With the layout of one row of the copy.
  std::vector<std::byte> differing_bits_;  // The same, and then padding.
  std::vector<Piece> pieces_;              // In column order.
  PagedArray rows_;
};

}  // namespace mka::attached
