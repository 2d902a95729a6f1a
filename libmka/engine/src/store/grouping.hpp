#pragma once

#include <cstdint>
#include <mka/world.hpp>
#include <span>
#include <vector>

#include "store/column_store.hpp"

namespace mka::core {

/// Maintains a table's order by group key and then by id, and the first row of each group.
class Grouping {
 public:
  Grouping(ColumnStore& key, const EntityTable& target);

  std::span<const std::uint32_t> get_starts() const { return starts_; }

  /// Removes the sorted `deleted_rows`, and moves new rows and rows with a changed key to their
  /// groups.
  void regroup(std::span<const std::uint32_t> deleted_rows, Regrouping strategy);
  /// Recomputes the group starts. The table must be sorted.
  void rebuild();

 private:
  struct RowMove {
    std::size_t group;
    std::uint64_t id;
    std::size_t from;
    std::size_t to;
  };
  /// A contiguous run of rows that moves by one offset.
  struct Shift {
    std::size_t from;
    std::size_t to;
    std::size_t count;
  };

  std::size_t get_group(std::size_t row) const;
  std::size_t get_group_count() const;
  void validate_fixed_order();
  void find_moves(std::span<const std::uint32_t> deleted_rows);
  void plan_shifts();
  void shift_column(ColumnStore& column);
  void shift_starts();
  void sort_rows(std::size_t live_count);

  ColumnStore& key_;
  EntityTable& table_;
  const EntityTable& target_;
  std::vector<std::uint32_t> starts_;  // The last entry is the number of sorted rows.

  // Scratch buffers, reused between steps.
  std::vector<RowMove> moves_;
  std::vector<std::uint32_t> vacated_rows_;  // Moved and deleted rows, in ascending order.
  std::vector<Shift> shifts_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint64_t> cells_;
};

}  // namespace mka::core
