#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "store/dense_table.hpp"

namespace mka::core {

/// The text table: each string once, in the order first added.
class TextPool {
 public:
  explicit TextPool(DenseTable& bytes) : bytes_(bytes) {}

  std::size_t get_byte_count() const { return bytes_.size(); }
  std::string_view at(std::uint32_t offset) const;
  std::uint32_t intern(std::string_view text);
  /// Removes the strings from `offset` on from the index. Call before these bytes change.
  void evict_from(std::size_t offset);

 private:
  std::optional<std::uint32_t> find(std::string_view text) const;

  DenseTable& bytes_;
  std::unordered_multimap<std::uint64_t, std::uint32_t> offsets_;  // By hash.
  std::size_t indexed_bytes_ = 1;                                  // Bytes that `offsets_` covers.
};

}  // namespace mka::core
