#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// The accessors' interface to variables, relations, timers and indices.

namespace mka::core {

class SortedRows;
struct SortedNode;
class KeyedTable;

/// A table with one key column leaves `second` zero.
struct Key {
  std::uint64_t first = 0;
  std::uint64_t second = 0;

  friend auto operator<=>(const Key&, const Key&) = default;
};

/// Iterates over the rows with a given first key. It stays valid when the table is modified.
class KeyCursor {
 public:
  KeyCursor() = default;
  /// Starts at the first row with `first_key` whose second key is at least `min_second_key`.
  KeyCursor(const SortedRows& rows, std::uint64_t first_key, std::uint64_t min_second_key = 0);

  bool is_done() const { return node_ == nullptr; }
  Key get_key() const { return key_; }
  std::uint64_t get_position() const { return key_.second; }
  /// Returns the row's first value, or zero if the table has no value column.
  std::uint64_t get_value() const { return value_; }
  void advance();

 private:
  void move_to(const SortedNode* node, std::size_t index);

  const SortedRows* rows_ = nullptr;
  const SortedNode* node_ = nullptr;
  std::size_t index_ = 0;
  std::uint64_t version_ = 0;
  Key key_;
  std::uint64_t value_ = 0;
};

/// Iterates over one owner's list. An item's key is its position, which insertions and removals
/// change, so the cursor replays the table's log of shifts to visit each remaining item once.
class ListCursor : public KeyCursor {
 public:
  ListCursor() = default;
  ListCursor(const KeyedTable& list, std::uint64_t owner);

  void advance();

 private:
  const KeyedTable* list_ = nullptr;
  std::size_t applied_shift_count_ = 0;
};

/// Returns the first value of the row with `key`, if it exists; zero if there is no value column.
std::optional<std::uint64_t> find_value(const SortedRows& rows, Key key);

const SortedRows& get_rows(const KeyedTable& table);
/// Returns the rows of `relation`, keyed by target and then by source.
const SortedRows& get_reversed_rows(const KeyedTable& relation);
std::size_t get_list_size(const KeyedTable& list, std::uint64_t owner);
/// These two return `std::nullopt` if the list of `owner` has no such item.
std::optional<std::uint64_t> find_list_item(const KeyedTable& list, std::uint64_t owner,
                                            std::uint64_t index);
std::optional<std::uint64_t> find_last_list_item(const KeyedTable& list, std::uint64_t owner);

struct Edge {
  std::uint32_t other_row = 0;  ///< The row at the other end of the link.
  std::uint64_t value = 0;
};

/// Returns the outgoing links of `row` in a frozen relation, or the incoming ones if `is_reversed`.
std::span<const Edge> get_edges(const KeyedTable& relation, std::uint32_t row, bool is_reversed);

}  // namespace mka::core
