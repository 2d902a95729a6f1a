#include <bit>
#include <mka/internal/leaf_pool.hpp>

namespace mka::detail {

std::shared_ptr<std::byte> LeafPool::allocate_block(std::size_t row_count, std::size_t width) {
  constexpr std::size_t alignment = 64;
  const std::size_t size = std::bit_ceil(row_count) * width;
  std::unique_lock lock(mutex_);
  Blocks& blocks = by_size_[size];
  if (blocks.free_blocks.empty()) {
    // The deleter must not throw, so the free list has capacity for every block.
    blocks.free_blocks.reserve(std::bit_ceil(++blocks.allocated_count));
    blocks.free_blocks.push_back(static_cast<std::byte*>(memory_.allocate(size, alignment)));
  }
  std::byte* const block = blocks.free_blocks.back();
  blocks.free_blocks.pop_back();
  lock.unlock();
  return {block, [pool = shared_from_this(), &blocks](std::byte* freed) {
            const std::scoped_lock release_lock(pool->mutex_);
            blocks.free_blocks.push_back(freed);
          }};
}

}  // namespace mka::detail
