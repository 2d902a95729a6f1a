#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/state/view.hpp>
#include <optional>
#include <span>
#include <vector>

#include "row_index.hpp"

namespace mka::attached {

/// The addresses of a table's items, in row order. Items with a constant stride are stored as one
/// run, so a vector of any length needs one entry. Items that have their own allocations are stored
/// as an array of addresses, which copies of the list share.
class ItemList {
 public:
  struct Run {
    std::byte* first = nullptr;
    std::uint32_t first_row = 0;
    std::uint32_t stride = 0;

    friend bool operator==(const Run&, const Run&) = default;
  };
  using Addresses = std::shared_ptr<const std::vector<void*>>;

  /// Replaces the items of a list. It stores nothing while they equal the previous ones.
  class Writer {
   public:
    explicit Writer(ItemList& list) : list_(list) {}

    std::size_t size() const { return size_; }
    void add(void* first, std::size_t count, std::size_t stride);
    void add_each(std::span<void* const> items);
    /// Returns the previous list's next items, if it has an array of addresses.
    std::span<void* const> get_previous_items() const;
    /// Adds `items` and returns true if they are the previous list's next items.
    bool try_repeat(std::span<void* const> items);
    /// Completes the list, and returns whether any address has changed.
    bool finish();

   private:
    void require_capacity(std::size_t count) const;

    ItemList& list_;
    std::size_t size_ = 0;
    std::size_t run_count_ = 0;
    bool has_changed_ = false;
    std::vector<void*> addresses_;  // Empty while the items are runs, or repeat the previous ones.
  };

  std::size_t size() const { return size_; }
  void* at(std::size_t row) const { return addresses_ ? (*addresses_)[row] : get_run(row).first; }
  /// Returns the array of addresses, or null if the items are runs.
  const Addresses& get_address_array() const { return addresses_; }

  /// Returns the run that contains all of `range`, advanced to its first row, if any.
  std::optional<Run> find_run(RowRange range) const;
  /// Returns the addresses of the rows from `first_row`, as many as `scratch` can hold.
  std::span<void* const> get_addresses(std::size_t first_row, std::span<void*> scratch) const;
  /// Returns all addresses as numbers.
  std::vector<std::uint64_t> list_identities() const;

 private:
  friend class AddressIndex;

  Run get_run(std::size_t row) const;
  std::size_t get_run_index(std::size_t row) const;
  std::size_t get_run_end(std::size_t run) const {
    return run + 1 < runs_.size() ? runs_[run + 1].first_row : size_;
  }

  std::vector<Run> runs_;
  Addresses addresses_;
  std::size_t size_ = 0;
};

/// Finds the row of an item from its address.
class AddressIndex {
 public:
  /// Call it after each change to the list.
  void invalidate() { is_valid_ = false; }
  std::optional<std::size_t> find_row(const ItemList& list, const void* item);

 private:
  RowIndex rows_;
  bool is_valid_ = false;
};

}  // namespace mka::attached
