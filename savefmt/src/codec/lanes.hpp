#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/cell.hpp>
#include <mka/internal/platform/vector.hpp>

#include "codec/wire.hpp"

// SIMD bit packing of a full group of numbers at a fixed bit width. The numbers are interleaved
// across the lanes of a 64-byte vector and each lane is packed independently. No bit crosses lanes,
// so every vector width produces the same bytes.

namespace mka::codec {

inline constexpr std::size_t group_size = 1'024;
inline constexpr std::size_t row_bytes = 64;  // One word of each lane.

/// Processes the `vector_bytes / sizeof(Cell)` adjacent lanes at which its pointer arguments start.
template <class Cell, std::size_t vector_bytes>
class Lanes {
 public:
  /// Stores each `cells[i] - base`, which must fit in `bits` bits. A group occupies `bits *
  /// group_size / 8` bytes.
  static void pack_group(const Cell* cells, Cell base, unsigned bits, std::byte* out) {
    Vector word{};
    unsigned filled_bits = 0;
    for (unsigned round = 0; round < group_size / lane_count; ++round) {
      Vector offsets;
      std::memcpy(&offsets, cells + round * lane_count, sizeof offsets);
      offsets -= base;
      word |= offsets << filled_bits;
      filled_bits += bits;
      if (filled_bits < word_bits) continue;
      swap_byte_order(word);
      std::memcpy(out, &word, sizeof word);
      out += row_bytes;
      filled_bits -= word_bits;
      word = Vector{};
      if (filled_bits != 0) word = offsets >> (bits - filled_bits);
    }
  }

  /// Writes `base + step * offset` to `cells` for each packed offset. `bits` must be at least 1.
  static void unpack_group(const std::byte* in, Cell base, Cell step, unsigned bits, Cell* cells) {
    const auto mask = static_cast<Cell>(make_low_mask(bits));
    for (unsigned round = 0; round < group_size / lane_count; ++round) {
      const std::byte* source = in + round * bits / word_bits * row_bytes;
      const unsigned shift = round * bits % word_bits;
      Vector offsets;
      std::memcpy(&offsets, source, sizeof offsets);
      swap_byte_order(offsets);
      offsets >>= shift;
      if (shift + bits > word_bits) {
        Vector next;
        std::memcpy(&next, source + row_bytes, sizeof next);
        swap_byte_order(next);
        offsets |= next << (word_bits - shift);
      }
      offsets &= mask;
      if (step != 1) offsets *= step;
      offsets += base;
      std::memcpy(cells + round * lane_count, &offsets, sizeof offsets);
    }
  }

 private:
  using Vector = detail::Vector<Cell, vector_bytes>;
  static_assert(sizeof(Vector) == vector_bytes);
  static constexpr unsigned word_bits = 8 * sizeof(Cell);
  static constexpr std::size_t lane_count = row_bytes / sizeof(Cell);

  static void swap_byte_order([[maybe_unused]] Vector& vector) {
    if constexpr (std::endian::native == std::endian::big) {
      swap_if_big_endian(reinterpret_cast<std::byte*>(&vector), sizeof(Cell),
                         vector_bytes / sizeof(Cell));
    }
  }
};

/// Calls `work(lanes, byte_offset)` for each vector in a 64-byte row. It uses the processor's
/// native vector size, because compilers pass wider vectors through memory.
template <class Cell, class Work>
void for_each_vector(const Work& work) {
  const auto run_vectors = [&](auto lanes, std::size_t vector_bytes) {
    run_with_active_isa([=] {
      for (std::size_t first = 0; first < row_bytes; first += vector_bytes) work(lanes, first);
    });
  };
#ifdef MKA_X86_DISPATCH
  if (get_active_isa() == Isa::avx512) return run_vectors(Lanes<Cell, 64>(), 64);
  if (get_active_isa() == Isa::avx2) return run_vectors(Lanes<Cell, 32>(), 32);
#endif
  run_vectors(Lanes<Cell, 16>(), 16);
}

}  // namespace mka::codec
