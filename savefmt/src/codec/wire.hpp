#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mka/error.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/save/bytes.hpp>

// Bit-level I/O. Writers assume sufficient capacity; readers accept untrusted input.

namespace mka::codec {

using mka::load_little_endian;
using mka::store_little_endian;
using mka::to_little_endian;

inline void require_valid_encoding(bool is_well_formed) { ByteCursor({}).require(is_well_formed); }

constexpr std::size_t get_byte_count(std::size_t bits) { return (bits + 7) / 8; }
constexpr std::uint64_t make_low_mask(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}
template <class Number>
constexpr unsigned get_bit_width(Number value) {
  return static_cast<unsigned>(std::bit_width(value));
}

/// Writes bits, least significant first. It may overwrite up to 8 bytes past the end of its output.
class BitWriter {
 public:
  explicit BitWriter(std::byte* out) : out_(out) {}

  /// Appends `count` bits. `value` must fit in them.
  void write(std::uint64_t value, unsigned count) {
    pending_ |= value << filled_;
    filled_ += count;
    if (filled_ < 64) return;
    out_ = store_little_endian(out_, pending_);
    filled_ -= 64;
    pending_ = filled_ == 0 ? 0 : value >> (count - filled_);
  }
  std::byte* finish() {
    store_little_endian(out_, pending_);
    return out_ + get_byte_count(filled_);
  }

 private:
  std::byte* out_;
  std::uint64_t pending_ = 0;
  unsigned filled_ = 0;
};

/// Returns `count` bits of `bytes`, starting at bit `first`. Bits past the end read as zero.
inline std::uint64_t read_bits(ByteSpan bytes, std::size_t first, unsigned count) {
  const std::size_t offset = first / 8;
  const unsigned shift = first % 8;
  if (count <= 56 && offset + 8 <= bytes.size()) [[likely]] {
    return load_little_endian<std::uint64_t>(bytes.data() + offset) >> shift & make_low_mask(count);
  }
  std::array<std::byte, 9> window{};
  if (offset < bytes.size()) {
    std::memcpy(window.data(), bytes.data() + offset,
                std::min(window.size(), bytes.size() - offset));
  }
  const auto top = static_cast<std::uint64_t>(window[8]) << 1 << (63 - shift);
  return (load_little_endian<std::uint64_t>(window.data()) >> shift | top) & make_low_mask(count);
}

}  // namespace mka::codec
