#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mka/internal/huge_pages.hpp>
#include <mutex>
#include <vector>

namespace mka::detail {

/// A thread-safe pool allocator for leaves. Reusing the blocks of released checkpoints avoids page
/// faults. Each block shares ownership of the pool, so a `std::shared_ptr` must own it.
class LeafPool : public std::enable_shared_from_this<LeafPool> {
 public:
  /// Returns an uninitialized block for `row_count` rows of `width` bytes.
  std::shared_ptr<std::byte> allocate_block(std::size_t row_count, std::size_t width);

 private:
  struct Blocks {
    std::vector<std::byte*> free_blocks;
    std::size_t allocated_count = 0;
  };

  std::mutex mutex_;
  std::pmr::monotonic_buffer_resource memory_{&get_huge_page_resource()};
  std::map<std::size_t, Blocks> by_size_;
};

}  // namespace mka::detail
