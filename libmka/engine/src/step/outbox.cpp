#include <algorithm>
#include <mka/detail/core/outbox.hpp>
#include <utility>

namespace mka::core {

void Outbox::reserve(std::size_t byte_count) {
  if (byte_count <= capacity_) return;
  auto larger = std::make_unique_for_overwrite<std::byte[]>(byte_count);
  std::copy_n(bytes_.get(), size_, larger.get());
  bytes_ = std::move(larger);
  capacity_ = byte_count;
  segments_.reserve(8);
}

void Outbox::start_segment(Channel& channel, std::size_t byte_count) {
  constexpr std::size_t initial_capacity = 1'024;
  if (byte_count > capacity_ - size_) reserve(std::max(initial_capacity, 2 * (size_ + byte_count)));
  if (&channel != last_channel_) segments_.push_back({&channel, size_});
  last_channel_ = &channel;
}

}  // namespace mka::core
