#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace mka::attached {

/// An open-addressing hash map from an id or address to its row. It is refilled in each step that
/// changes the rows, so it avoids the node allocations of `std::unordered_map`.
class RowIndex {
 public:
  /// Removes all entries, and reserves capacity for `row_count` rows.
  void reset(std::size_t row_count) {
    entries_.assign(std::bit_ceil(row_count + row_count / 2 + 2), {});
    shift_ = 64 - std::countr_zero(entries_.size());
  }

  /// Maps `key` to `row`. If `key` is already present, returns its row and changes nothing.
  std::optional<std::size_t> insert(std::uint64_t key, std::size_t row) {
    Entry& entry = entries_[find_slot(key)];
    if (entry.row != unused_row) return entry.row;
    entry = {key, static_cast<std::uint32_t>(row)};
    return std::nullopt;
  }

  std::optional<std::size_t> find(std::uint64_t key) const {
    const Entry& entry = entries_[find_slot(key)];
    return entry.row == unused_row ? std::nullopt : std::optional<std::size_t>(entry.row);
  }

 private:
  static constexpr std::uint32_t unused_row = UINT32_MAX;
  struct Entry {
    std::uint64_t key = 0;
    std::uint32_t row = unused_row;
  };

  std::size_t find_slot(std::uint64_t key) const {
    // Multiplying twice spreads keys that differ in their high bits only, or by a fixed stride.
    constexpr std::uint64_t multiplier = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t mixed = key * multiplier;
    auto slot = static_cast<std::size_t>((mixed ^ mixed >> 32) * multiplier >> shift_);
    while (entries_[slot].row != unused_row && entries_[slot].key != key) {
      slot = (slot + 1) & (entries_.size() - 1);
    }
    return slot;
  }

  std::vector<Entry> entries_ = std::vector<Entry>(2);
  int shift_ = 63;
};

}  // namespace mka::attached
