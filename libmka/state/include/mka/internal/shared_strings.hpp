#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/detail/state/string_pool.hpp>
#include <mutex>
#include <string_view>
#include <vector>

namespace mka::detail {

/// A thread-safe `StringPool` that only grows. A game shares it with its checkpoints, so a
/// checkpoint copies no string.
class SharedStrings {
 public:
  void add(std::uint64_t cell, std::string_view contents);
  /// Returns the contents of `cell`, which are valid while this exists, or "" if it is unknown.
  std::string_view find(std::uint64_t cell) const;
  /// Returns the approximate memory use.
  std::uint64_t get_byte_count() const { return byte_count_; }

  /// Returns a pool of the entries that cells of `state` refer to.
  std::shared_ptr<SharedStrings> copy_used(const StateView& state) const;
  /// As in `StringPool`.
  std::vector<std::byte> encode(const StateView& state) const;

 private:
  mutable std::mutex mutex_;
  StringPool pool_;
  std::atomic<std::uint64_t> byte_count_ = 0;
};

}  // namespace mka::detail
