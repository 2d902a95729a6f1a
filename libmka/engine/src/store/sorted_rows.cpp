#include "store/sorted_rows.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mka/detail/platform/compiler.hpp>
#include <new>
#include <utility>

#include <mka/internal/huge_pages.hpp>
#include <mka/internal/numbers.hpp>

namespace mka::core {
namespace {

constexpr std::size_t max_node_rows = 40;  // With three words a row, a node just fits in 1 KiB.
constexpr std::size_t branch_stride = SortedRows::key_words + 1;
constexpr std::size_t max_height = 16;  // Each level needs 20 times the inserts of the one below.

std::size_t get_node_bytes(std::size_t stride) {
  return sizeof(SortedNode) + max_node_rows * stride * 8;
}

SortedNode* get_child(const SortedNode& branch, std::size_t index) {
  SortedNode* child = nullptr;
  std::memcpy(static_cast<void*>(&child), branch.get_row(index) + SortedRows::key_words,
              sizeof(void*));
  return child;
}

void set_child(std::uint64_t* row, const SortedNode* child) {
  std::memcpy(row + SortedRows::key_words, static_cast<const void*>(&child), sizeof(void*));
}

/// Prefetches all of `node`, so that the binary search doesn't miss one cache line at a time.
void prefetch_node(const SortedNode* node) {
  for (std::size_t offset = 0; offset < get_node_bytes(branch_stride); offset += 64) {
    detail::prefetch(reinterpret_cast<const char*>(node) + offset);
  }
}

/// Compares without branches, which would be mispredicted.
bool is_less(Key a, Key b) {
  return (static_cast<int>(a.first < b.first) |
          (static_cast<int>(a.first == b.first) & static_cast<int>(a.second < b.second))) != 0;
}

std::uint64_t* make_gap(SortedNode& node, std::size_t index, Key key) {
  std::copy_backward(node.get_row(index), node.get_row(node.count), node.get_row(node.count + 1));
  ++node.count;
  node.get_row(index)[0] = key.first;
  node.get_row(index)[1] = key.second;
  return node.get_row(index);
}

bool has_key(SortedRows::Position position, Key key) {
  return position.index < position.node->count && position.node->get_key(position.index) == key;
}

}  // namespace

/// The position in each node from a leaf, at level 0, up to the root.
struct SortedRows::Path : std::array<Position, max_height + 1> {};

SortedRows::SortedRows(std::size_t value_count)
    : nodes_({0, get_node_bytes(key_words + value_count + 1)}, &detail::get_huge_page_resource()),
      stride_(key_words + value_count),
      root_(make_node(stride_)) {}

SortedNode* SortedRows::make_node(std::size_t stride) {
  return new (nodes_.allocate(get_node_bytes(stride))) SortedNode{0, stride};
}

SortedRows::Position SortedRows::find_position(Key key, Path* path) const {
  SortedNode* node = root_;
  for (std::size_t level = height_; level > 0; --level) {
    const std::size_t index =
        find_partition_row({1, node->count},
                           [&](std::size_t row) { return !is_less(key, node->get_key(row)); }) -
        1;
    if (path != nullptr) (*path)[level] = {node, index};
    node = get_child(*node, index);
    if (height_ > 2 && level <= 2) prefetch_node(node);
  }
  const Position position{node, find_partition_row({0, node->count}, [&](std::size_t row) {
                            return is_less(node->get_key(row), key);
                          })};
  if (path != nullptr) (*path)[0] = position;
  return position;
}

SortedRows::Position SortedRows::lower_bound(Key key) const { return find_position(key, nullptr); }

const std::uint64_t* SortedRows::find(Key key) const {
  const Position position = lower_bound(key);
  return has_key(position, key) ? position.node->get_row(position.index) : nullptr;
}

const std::uint64_t* SortedRows::find_predecessor(Key key) const {
  const auto [node, index] = lower_bound(key);
  if (index > 0) return node->get_row(index - 1);
  return node->previous == nullptr ? nullptr : node->previous->get_row(node->previous->count - 1);
}

std::pair<std::uint64_t*, bool> SortedRows::insert(Key key) {
  Path path;
  const Position position = find_position(key, &path);
  if (has_key(position, key)) return {position.node->get_row(position.index), false};
  ++size_;
  ++version_;
  return {insert_row(path, 0, key), true};
}

/// Inserts a row with `key` into the node at `path[level]`, and returns it. A full node is split,
/// and its new right half is inserted into the parent recursively. Splitting the root adds a level.
std::uint64_t* SortedRows::insert_row(Path& path, std::size_t level, Key key) {
  SortedNode& left = *path[level].node;
  const std::size_t index = path[level].index + (level > 0 ? 1 : 0);
  if (left.count < max_node_rows) return make_gap(left, index, key);

  // Sequential inserts leave the leaves 7/8 full, with some capacity for later inserts.
  const bool is_appending = level == 0 && index == max_node_rows && left.next == nullptr;
  const std::size_t left_count = is_appending ? max_node_rows * 7 / 8 : max_node_rows / 2;
  SortedNode& right = *make_node(left.stride);
  std::copy(left.get_row(left_count), left.get_row(max_node_rows), right.get_row(0));
  right.count = max_node_rows - left_count;
  left.count = left_count;
  if (level == 0) {
    right.previous = &left;
    right.next = std::exchange(left.next, &right);
    if (right.next != nullptr) right.next->previous = &right;
  }
  if (level == height_) {
    root_ = make_node(branch_stride);
    set_child(make_gap(*root_, 0, {}), &left);
    path[++height_] = {root_, 0};
  }
  set_child(insert_row(path, level + 1, right.get_key(0)), &right);
  return index <= left_count ? make_gap(left, index, key)
                             : make_gap(right, index - left_count, key);
}

// Nodes are never merged. An empty node is freed, and its row in the parent is erased.
bool SortedRows::erase(Key key) {
  Path path;
  if (!has_key(find_position(key, &path), key)) return false;
  ++version_;
  --size_;
  for (std::size_t level = 0;; ++level) {
    const auto [node, index] = path[level];
    std::copy(node->get_row(index + 1), node->get_row(node->count), node->get_row(index));
    if (--node->count > 0 || node == root_) break;
    if (node->previous != nullptr) node->previous->next = node->next;
    if (node->next != nullptr) node->next->previous = node->previous;
    nodes_.deallocate(node, get_node_bytes(node->stride));
  }
  for (; height_ > 0 && root_->count == 1; --height_) {
    nodes_.deallocate(std::exchange(root_, get_child(*root_, 0)), get_node_bytes(branch_stride));
  }
  return true;
}

void SortedRows::clear() {
  nodes_.release();
  root_ = make_node(stride_);
  height_ = size_ = 0;
  ++version_;
}

KeyCursor::KeyCursor(const SortedRows& rows, std::uint64_t first_key, std::uint64_t from)
    : rows_(&rows), key_{first_key, from} {
  const auto [node, index] = rows.lower_bound(key_);
  move_to(node, index);
}

void KeyCursor::advance() {
  if (version_ == rows_->get_version()) return move_to(node_, index_ + 1);
  const auto position = rows_->lower_bound(key_);
  move_to(position.node, position.index + (has_key(position, key_) ? 1 : 0));
}

void KeyCursor::move_to(const SortedNode* node, std::size_t index) {
  node_ = index < node->count ? node : node->next;
  index_ = index < node->count ? index : 0;
  if (node_ != nullptr && node_->get_key(index_).first != key_.first) node_ = nullptr;
  if (node_ == nullptr) return;
  version_ = rows_->get_version();
  key_ = node_->get_key(index_);
  value_ =
      node_->stride > SortedRows::key_words ? node_->get_row(index_)[SortedRows::key_words] : 0;
}

std::optional<std::uint64_t> find_value(const SortedRows& rows, Key key) {
  const std::uint64_t* row = rows.find(key);
  if (row == nullptr) return std::nullopt;
  return rows.get_stride() > SortedRows::key_words ? row[SortedRows::key_words] : 0;
}

}  // namespace mka::core
