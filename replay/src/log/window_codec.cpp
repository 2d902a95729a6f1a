#include "log/window_codec.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mka/internal/byte_cursor.hpp>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_match_distance = 65'535;
/// A window is trimmed to `max_match_distance` when it exceeds this, so that trimming is rare.
constexpr std::size_t max_window_bytes = 2 * max_match_distance;
constexpr std::size_t min_match_bytes = 4;
/// A token's two lengths have four bits each. This value means that the rest of it follows.
constexpr std::size_t extended_length = 15;
constexpr std::size_t max_match_bytes = min_match_bytes + extended_length + 255;
constexpr unsigned match_hash_bits = 12;

std::size_t count_matching_bytes(const std::byte* a, const std::byte* b, std::size_t max_count) {
  std::size_t count = 0;
  for (; count + 8 <= max_count; count += 8) {
    const auto difference =
        load_little_endian<std::uint64_t>(a + count) ^ load_little_endian<std::uint64_t>(b + count);
    if (difference != 0) return count + static_cast<std::size_t>(std::countr_zero(difference)) / 8;
  }
  while (count < max_count && a[count] == b[count]) ++count;
  return count;
}

/// Writes a token and `literals`, and returns the address after them.
std::byte* store_literals(std::byte* out, ByteSpan literals, std::size_t match_code) {
  *out++ = std::byte(std::min(literals.size(), extended_length) << 4 | match_code);
  if (literals.size() >= extended_length)
    out = store_varint(out, literals.size() - extended_length);
  return std::ranges::copy(literals, out).out;
}

}  // namespace

void WindowEncoder::discard_window_prefix(std::size_t byte_count) {
  window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(byte_count));
  window_position_ += static_cast<std::uint32_t>(byte_count);
}

void WindowEncoder::reset_window() { discard_window_prefix(window_.size()); }

void WindowEncoder::encode_block(ByteSpan block, Bytes& out) {
  positions_.resize(std::size_t{1} << match_hash_bits);
  if (window_.size() > max_window_bytes) discard_window_prefix(window_.size() - max_match_distance);
  std::size_t literal_offset = window_.size();
  window_.insert(window_.end(), block.begin(), block.end());
  const ByteSpan window = window_;
  std::uint32_t* const positions = positions_.data();
  const std::uint32_t window_position = window_position_;
  std::byte* next = append_zeros(out, block.size() + block.size() / 64 + 16);
  for (std::size_t offset = literal_offset; offset + min_match_bytes <= window.size();) {
    const std::byte* const current = window.data() + offset;
    const auto word = load_little_endian<std::uint32_t>(current);
    const auto position = static_cast<std::uint32_t>(window_position + offset);
    const std::size_t distance =
        position - std::exchange(positions[word * 0x9E3779B1U >> (32 - match_hash_bits)], position);
    if (distance - 1 >= std::min(offset, max_match_distance) ||
        load_little_endian<std::uint32_t>(current - distance) != word) {
      // The stride grows in incompressible data.
      offset += 1 + (offset - literal_offset) / 32;
      continue;
    }
    const std::size_t match_bytes = count_matching_bytes(
        current, current - distance, std::min(window.size() - offset, max_match_bytes));
    const std::size_t match_code = match_bytes - min_match_bytes;
    next = store_literals(next, window.subspan(literal_offset, offset - literal_offset),
                          std::min(match_code, extended_length));
    next = store_little_endian(next, static_cast<std::uint16_t>(distance));
    if (match_code >= extended_length) *next++ = std::byte(match_code - extended_length);
    literal_offset = offset += match_bytes;
  }
  if (literal_offset < window.size())
    next = store_literals(next, window.subspan(literal_offset), 0);
  out.resize(static_cast<std::size_t>(next - out.data()));
}

ByteSpan WindowDecoder::decode_block(ByteSpan compressed) {
  if (window_.size() > max_window_bytes)
    window_.erase(window_.begin(), window_.end() - static_cast<std::ptrdiff_t>(max_match_distance));
  const std::size_t block_offset = window_.size();
  ByteCursor in(compressed, "a step's change log is malformed despite a valid checksum");
  while (in.get_remaining_size() > 0) {
    const auto token = static_cast<std::size_t>(in.read_number(1));
    std::size_t literal_count = token >> 4;
    if (literal_count == extended_length) literal_count += in.read_index(max_block_bytes);
    const ByteSpan literals = in.read_bytes(literal_count);
    window_.insert(window_.end(), literals.begin(), literals.end());
    if (in.get_remaining_size() > 0) {
      const std::size_t distance = in.read_value<std::uint16_t>();
      std::size_t match_code = token & extended_length;
      if (match_code == extended_length) match_code += in.read_value<std::uint8_t>();
      in.require(distance > 0 && distance <= window_.size());
      std::byte* const match = append_zeros(window_, min_match_bytes + match_code);
      const std::byte* const source = match - distance;
      // A match may overlap its source.
      for (std::size_t index = 0; index < min_match_bytes + match_code; ++index)
        match[index] = source[index];
    }
    in.require(window_.size() - block_offset <= max_block_bytes);
  }
  return ByteSpan(window_).subspan(block_offset);
}

}  // namespace mka
