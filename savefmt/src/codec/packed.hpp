#pragma once

#include <cstddef>
#include <mka/detail/state/cell.hpp>
#include <mka/save/bytes.hpp>

// The fast codec. Each group of 1,024 cells is stored as bit-packed numbers, or as one common
// number with exceptions. The numbers are either the cells or their successive differences.

namespace mka::codec {

/// Returns the output capacity that `encode_packed` requires for `raw_bytes` bytes of cells.
constexpr std::size_t get_packed_size_bound(std::size_t raw_bytes) {
  return raw_bytes * 9 / 8 + 4'096;
}

/// Encodes `count` cells at `out`, and returns the end of the output.
std::byte* encode_packed(Type type, const std::byte* cells, std::size_t count, std::byte* out);
void decode_packed(ByteSpan in, std::size_t width, std::size_t count, std::byte* cells);

}  // namespace mka::codec
