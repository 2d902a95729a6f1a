#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <mka/detail/core/keyed.hpp>
#include <span>

namespace mka::core {

/// A B+ tree node. Its rows follow it in memory: two key words, then the values. In a branch node,
/// each row is the lower bound of a child's keys, then the pointer to that child.
struct alignas(8) SortedNode {
  std::size_t count = 0;
  std::size_t stride = 0;
  SortedNode* previous = nullptr;  // Leaves only.
  SortedNode* next = nullptr;

  std::uint64_t* get_row(std::size_t index) {
    return reinterpret_cast<std::uint64_t*>(this + 1) + index * stride;
  }
  const std::uint64_t* get_row(std::size_t index) const {
    return reinterpret_cast<const std::uint64_t*>(this + 1) + index * stride;
  }
  Key get_key(std::size_t index) const { return {get_row(index)[0], get_row(index)[1]}; }
};

/// Rows of 64-bit words in key order, as a B+ tree. Freed nodes are reused, so a table of steady
/// size allocates nothing.
class SortedRows {
 public:
  static constexpr std::size_t key_words = 2;

  /// A position in a node. `index` may be one past its last row.
  struct Position {
    SortedNode* node;
    std::size_t index;
  };

  explicit SortedRows(std::size_t value_count);
  SortedRows(const SortedRows&) = delete;
  SortedRows& operator=(const SortedRows&) = delete;

  std::size_t size() const { return size_; }
  std::size_t get_stride() const { return stride_; }
  /// Returns a counter that changes whenever rows move.
  std::uint64_t get_version() const { return version_; }
  const SortedNode* get_first_leaf() const { return lower_bound({}).node; }

  /// Returns the leaf position at which `key` is stored, or would be inserted.
  Position lower_bound(Key key) const;
  const std::uint64_t* find(Key key) const;
  /// Returns the last row whose key is less than `key`, or null.
  const std::uint64_t* find_predecessor(Key key) const;

  /// Finds or inserts `key`. Returns its row, and whether it is new. New values are uninitialised.
  std::pair<std::uint64_t*, bool> insert(Key key);
  bool erase(Key key);
  void clear();

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const SortedNode* leaf = get_first_leaf(); leaf != nullptr; leaf = leaf->next) {
      for (std::size_t index = 0; index < leaf->count; ++index) {
        visit(std::span(leaf->get_row(index), stride_));
      }
    }
  }

 private:
  struct Path;

  Position find_position(Key key, Path* path) const;
  std::uint64_t* insert_row(Path& path, std::size_t level, Key key);
  SortedNode* make_node(std::size_t stride);

  std::pmr::unsynchronized_pool_resource nodes_;
  std::size_t stride_;
  SortedNode* root_;
  std::size_t height_ = 0;  // Levels of branches.
  std::size_t size_ = 0;
  std::uint64_t version_ = 0;
};

}  // namespace mka::core
