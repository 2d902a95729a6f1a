#pragma once

#include <cstdlib>
#include <memory>
#include <mka/state/schema.hpp>
#include <span>
#include <vector>

#include "store/column_store.hpp"

namespace mka::core {

class Arena;

/// A table whose columns are plain arrays in an arena.
class DenseTable {
 public:
  /// The cells have no memory until `Arena::reallocate` is called.
  DenseTable(const TableInfo& table_info, Arena& arena, std::size_t capacity);
  DenseTable(const DenseTable&) = delete;
  DenseTable& operator=(const DenseTable&) = delete;

  const TableInfo& info;
  std::vector<ColumnStore> columns;
  EntityTable* entities = nullptr;

  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }

  /// Doubles the capacity until it reaches `row_count`. Returns true if it grew; the caller must
  /// then call `Arena::reallocate`. Throws `ErrorKind::game` above `max_rows`.
  bool grow_capacity(std::size_t row_count);
  /// Like `grow_capacity`, but also reallocates the arena.
  bool reserve(std::size_t row_count);
  /// Leaves new rows uninitialised, and marks added and removed rows dirty.
  void resize(std::size_t row_count);
  void append(std::span<const std::uint64_t> values);

 private:
  Arena& arena_;
  std::vector<void*> cells_;  // The `ColumnCells` of each column, for arrays to point into.
  std::size_t size_ = 0;
  std::size_t capacity_;
};

/// One contiguous allocation for the columns of its tables. New memory is zeroed.
class Arena {
 public:
  void add(DenseTable& table) { tables_.push_back(&table); }
  /// Moves every column to a new allocation that is sized for the tables' capacities.
  void reallocate();
  std::size_t get_byte_count() const { return byte_count_; }

 private:
  struct FreeDeleter {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::vector<DenseTable*> tables_;
  std::unique_ptr<void, FreeDeleter> memory_;
  std::size_t byte_count_ = 0;
};

}  // namespace mka::core
