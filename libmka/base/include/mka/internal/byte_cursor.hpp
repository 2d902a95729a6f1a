#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mka/error.hpp>
#include <mka/internal/enumerators.hpp>
#include <span>
#include <vector>

// Encodes and decodes integers as little-endian or LEB128. Functions that take a pointer require a
// large enough buffer. `ByteCursor` checks all bounds, so it can read untrusted input.

namespace mka {

template <class Number>
Number to_little_endian(Number value) {
  return std::endian::native == std::endian::little ? value : std::byteswap(value);
}

template <class Number>
Number load_little_endian(const std::byte* address) {
  Number value;
  std::memcpy(&value, address, sizeof value);
  return to_little_endian(value);
}

/// Writes `value` at `address`, and returns the address after it.
template <class Number>
std::byte* store_little_endian(std::byte* address, Number value) {
  value = to_little_endian(value);
  std::memcpy(address, &value, sizeof value);
  return address + sizeof value;
}

inline void store_number(std::byte* address, std::size_t width, std::uint64_t value) {
  for (std::size_t index = 0; index < width; ++index)
    address[index] = std::byte(value >> 8 * index);
}

inline std::uint64_t load_number(const std::byte* address, std::size_t width) {
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < width; ++index) {
    value |= std::to_integer<std::uint64_t>(address[index]) << 8 * index;
  }
  return value;
}

/// Appends `count` zero bytes to `bytes`, and returns a pointer to the first.
inline std::byte* append_zeros(std::vector<std::byte>& bytes, std::size_t count) {
  bytes.resize(bytes.size() + count);
  return bytes.data() + bytes.size() - count;
}

inline void append_little_endian(std::vector<std::byte>& bytes, std::size_t width,
                                 std::uint64_t value) {
  store_number(append_zeros(bytes, width), width, value);
}

/// Writes at most 10 bytes at `address`, and returns the address after them.
inline std::byte* store_varint(std::byte* address, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *address++ = std::byte(value | 0x80);
  *address++ = std::byte(value);
  return address;
}

inline void append_varint(std::vector<std::byte>& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(std::byte(value | 0x80));
  bytes.push_back(std::byte(value));
}

/// Reads a byte range sequentially. Throws `ErrorKind::damaged` with `error_message` if the input
/// is truncated or a value is out of range.
class ByteCursor {
 public:
  explicit ByteCursor(std::span<const std::byte> bytes,
                      const char* error_message = "its encoding is malformed")
      : remaining_(bytes), error_message_(error_message) {}

  void require(bool is_well_formed) const {
    if (!is_well_formed) throw Error(ErrorKind::damaged, error_message_);
  }

  /// Reads a varint, which must be the number of an enumerator of `Enum`.
  template <class Enum>
  Enum read_enumerator() {
    const auto value = static_cast<Enum>(read_varint(UINT8_MAX));
    require(is_enumerator(value));
    return value;
  }

  std::span<const std::byte> get_remaining_bytes() const { return remaining_; }
  std::size_t get_remaining_size() const { return remaining_.size(); }

  std::span<const std::byte> read_bytes(std::size_t count) {
    require(count <= remaining_.size());
    const auto bytes = remaining_.first(count);
    remaining_ = remaining_.subspan(count);
    return bytes;
  }

  template <class Number>
  Number read_value() {
    return load_little_endian<Number>(read_bytes(sizeof(Number)).data());
  }
  std::uint64_t read_number(std::size_t width) {
    return load_number(read_bytes(width).data(), width);
  }

  std::uint64_t read_varint(std::uint64_t max) {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const std::uint64_t byte = read_number(1);
      require(shift < 63 || byte <= 1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    require(value <= max);
    return value;
  }

  /// Reads a varint in the range [0, `end`).
  std::size_t read_index(std::size_t end) {
    require(end > 0);
    return static_cast<std::size_t>(read_varint(end - 1));
  }

 private:
  std::span<const std::byte> remaining_;
  const char* error_message_;
};

}  // namespace mka
