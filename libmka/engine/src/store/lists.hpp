#pragma once

#include <cstdint>
#include <mka/detail/core/call.hpp>
#include <span>
#include <vector>

namespace mka::core {

/// The lists of one variable, each a run of rows keyed by owner and position.
///
/// A list's positions are contiguous, but need not start at 0, so removing or adding an item at
/// either end changes one row. A new list starts at 0. The entire list moves only when one end runs
/// out of positions, and then far enough for a constant amortized cost.
class Lists {
 public:
  struct Bounds {
    std::uint64_t first = 0;
    std::uint64_t end = 0;

    std::uint64_t size() const { return end - first; }
  };

  /// Records for cursors that the positions of at least `from` in the list of `owner` moved by
  /// `delta`.
  struct Shift {
    std::uint64_t owner = 0;
    std::uint64_t from = 0;
    std::int64_t delta = 0;
  };

  explicit Lists(KeyedTable& table);

  /// Returns the range of positions in the list of `owner`, or [0, 0) if it is empty.
  Bounds get_bounds(std::uint64_t owner) const;
  /// Returns the shifts since the last `clear_shifts`, in order.
  std::span<const Shift> get_shifts() const { return shifts_; }

  void apply_effect(const Effect& effect);
  void clear_shifts() { shifts_.clear(); }

 private:
  void append(std::uint64_t owner, std::uint64_t item);
  void insert(std::uint64_t owner, Bounds list, std::uint64_t index, std::uint64_t item);
  void erase(std::uint64_t owner, Bounds list, std::uint64_t index);
  void remove(std::uint64_t owner, Bounds list, std::uint64_t item);
  /// Removes all but the first `size` items.
  void truncate(std::uint64_t owner, Bounds list, std::uint64_t size);
  /// Moves the list so that it starts at position `first`, and returns its new bounds.
  Bounds rebase(std::uint64_t owner, Bounds list, std::uint64_t first);
  void move_items(std::uint64_t owner, Bounds items, std::uint64_t to);
  void require_index(std::uint64_t index, Bounds list, bool is_valid) const;

  KeyedTable& table_;
  std::vector<Shift> shifts_;
};

}  // namespace mka::core
