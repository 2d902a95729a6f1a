#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/platform/compiler.hpp>
#include <mka/detail/state/digest.hpp>
#include <optional>
#include <span>
#include <string_view>

// The store's data structures that accessors use inline. Games include <mka/game.hpp> instead.

namespace mka::core {

/// The dirty flags of one leaf of a column in the current step.
namespace leaf_flag {
inline constexpr std::uint8_t some_rows = 1;  ///< See `ColumnCells::dirty_row_bits`.
inline constexpr std::uint8_t all_rows = 2;
inline constexpr std::uint8_t unhashed = 4;
inline constexpr std::uint8_t unindexed = 8;   ///< Indices and groups are out of date.
inline constexpr std::uint8_t unchecked = 16;  ///< References are not yet range-checked.
}  // namespace leaf_flag

using detail::set_shared_bits;

struct ColumnCells {
  static constexpr std::uint8_t row_written_flags =
      leaf_flag::some_rows | leaf_flag::unhashed | leaf_flag::unindexed | leaf_flag::unchecked;

  std::byte* data = nullptr;
  std::uint32_t* dirty_row_bits = nullptr;
  std::uint8_t* leaf_flags = nullptr;
  std::uint32_t fixed_row_count = 0;  ///< Zero unless the table is a fixed one.
  std::uint8_t is_dirty = 0;          ///< Nonzero if any leaf is dirty.
  /// In the first column of an array: the `ColumnCells` of all its columns.
  std::span<void* const> elements = {};

  /// Sets the dirty bit of `row`. Requires exclusive access to the column.
  void mark_dirty(std::size_t row) {
    dirty_row_bits[row / 32] |= std::uint32_t{1} << row % 32;
    leaf_flags[row / leaf_rows] |= row_written_flags;
    is_dirty = 1;
  }

  /// Sets the dirty bit of `row` atomically.
  void mark_dirty_shared(std::size_t row) {
    set_shared_bits(dirty_row_bits[row / 32], std::uint32_t{1} << row % 32);
    set_shared_bits(leaf_flags[row / leaf_rows], row_written_flags);
    set_shared_bits(is_dirty, std::uint8_t{1});
  }
};

[[noreturn]] void throw_ref_range_error(const ColumnCells& column, std::uint32_t row);
[[noreturn]] void throw_element_range_error(std::span<void* const> elements, std::size_t index);

/// Maps between a table's ids, rows and groups. It is constant while game code runs.
struct TableRows {
  std::size_t row_count = 0;
  const std::uint64_t* ids = nullptr;  ///< Null in a fixed table.
  std::span<const std::uint32_t> row_by_slot;
  /// Group `g` has the rows from `group_starts[g]` to the next start. The group number of a `Ref`
  /// is its row; that of an `Id` is its slot plus one, and zero for null.
  std::span<const std::uint32_t> group_starts;

  std::uint64_t get_id(std::size_t row) const {
    return ids == nullptr ? make_id(static_cast<std::uint32_t>(row), 1) : ids[row];
  }

  std::optional<std::size_t> find(std::uint64_t id) const {
    std::size_t row = get_id_slot(id);
    if (ids != nullptr) row = row < row_by_slot.size() ? row_by_slot[row] : row_count;
    return row < row_count && get_id(row) == id ? std::optional(row) : std::nullopt;
  }

  RowRange get_group_rows(std::size_t group) const {
    if (group + 1 >= group_starts.size()) return {};
    return {group_starts[group], group_starts[group + 1]};
  }
};

/// Stages a row with `values` in `columns`, which are `ColumnCells`, and returns its id. The row
/// appears when pending changes are applied.
std::uint64_t create_row(std::span<void* const> columns, const std::uint64_t* values);

/// Read or write the cell of a live or staged entity. For any other `id`, they return
/// `std::nullopt` or false.
std::optional<std::uint64_t> read_by_id(ColumnCells& column, std::uint64_t id);
bool write_by_id(ColumnCells& column, std::uint64_t id, std::uint64_t raw);

class TextPool;
std::string_view get_text(const TextPool& pool, std::uint32_t offset);
std::uint32_t intern_text(TextPool& pool, std::string_view text);

}  // namespace mka::core
