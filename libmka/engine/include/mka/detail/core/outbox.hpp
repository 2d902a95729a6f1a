#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

namespace mka::core {

/// The destination of one record type: the handlers of a message or event, or the store.
struct Channel;

/// A FIFO buffer of records of mixed types. `clear` retains its capacity.
class Outbox {
 public:
  template <class Record>
  void post(Channel& channel, const Record& record) {
    std::memcpy(append(channel, sizeof record), &record, sizeof record);
  }

  std::byte* append(Channel& channel, std::size_t byte_count) {
    if (&channel != last_channel_ || byte_count > capacity_ - size_)
      start_segment(channel, byte_count);
    size_ += byte_count;
    return bytes_.get() + (size_ - byte_count);
  }

  bool empty() const { return last_channel_ == nullptr; }
  void reserve(std::size_t byte_count);

  void clear() {
    segments_.clear();
    last_channel_ = nullptr;
    size_ = 0;
  }

  /// Calls `visit(channel, bytes)` for each run of consecutive records with the same channel.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t index = 0; index < segments_.size(); ++index) {
      const std::size_t end = index + 1 < segments_.size() ? segments_[index + 1].offset : size_;
      const auto [channel, offset] = segments_[index];
      visit(*channel, std::span<const std::byte>(bytes_.get() + offset, end - offset));
    }
  }

 private:
  struct Segment {
    Channel* channel;
    std::size_t offset;
  };

  void start_segment(Channel& channel, std::size_t byte_count);

  std::unique_ptr<std::byte[]> bytes_;  // Not a vector: reserved memory stays untouched.
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  Channel* last_channel_ = nullptr;
  std::vector<Segment> segments_;
};

}  // namespace mka::core
