#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <mka/detail/isa.hpp>
#include <numeric>
#include <span>
#include <type_traits>

#include "codec/lanes.hpp"
#include "codec/wire.hpp"

// Frame-of-reference coding of up to `group_size` numbers, each stored as `base + step * offset`.

namespace mka::codec {

/// Returns `a * b` with wraparound. Without the cast, 16-bit operands would be promoted to `int`
/// and overflow.
template <class Cell>
constexpr Cell multiply_wrapping(Cell a, Cell b) {
  return static_cast<Cell>(std::common_type_t<Cell, unsigned>{a} * b);
}

template <class Cell>
inline constexpr Cell sign_bit = Cell{1} << (8 * sizeof(Cell) - 1);

template <class Cell>
struct Extent {
  Cell base = 0;   ///< The minimum.
  Cell range = 0;  ///< The maximum minus the minimum.
};

/// Returns the extent of `cells`, which must not be empty. `sign_mask` is `sign_bit` for signed
/// numbers, and 0 otherwise.
template <class Cell>
Extent<Cell> compute_extent(std::span<const Cell> cells, Cell sign_mask) {
  Extent<Cell> extent;
  run_with_active_isa([&] {
    // AVX2 compares wide cells slowly and only as signed, so this scans four quarters at once, as
    // signed values.
    using Signed = std::make_signed_t<Cell>;
    const auto signed_mask = static_cast<Cell>(sign_mask ^ sign_bit<Cell>);
    const std::size_t quarter = (cells.size() + 3) / 4;
    const std::size_t gap = cells.size() - quarter;
    const Cell* const first = cells.data();
    Signed low = std::numeric_limits<Signed>::max();
    Signed high = std::numeric_limits<Signed>::min();
    for (std::size_t index = 0; index < quarter; ++index) {
      const auto load_signed = [&](std::size_t from) {
        return static_cast<Signed>(first[from + index] ^ signed_mask);
      };
      const Signed a = load_signed(0), b = load_signed(gap / 3), c = load_signed(gap * 2 / 3),
                   d = load_signed(gap);
      low = std::min(low, std::min(std::min(a, b), std::min(c, d)));
      high = std::max(high, std::max(std::max(a, b), std::max(c, d)));
    }
    extent = {static_cast<Cell>(static_cast<Cell>(low) ^ signed_mask),
              static_cast<Cell>(static_cast<Cell>(high) - static_cast<Cell>(low))};
  });
  return extent;
}

/// Returns the greatest common divisor of `extent.range` and every `stride`th cell's offset from
/// `extent.base`, and at least 1.
template <class Cell>
Cell compute_common_step(std::span<const Cell> cells, Extent<Cell> extent, std::size_t stride) {
  Cell step = extent.range;
  for (std::size_t index = 0; index < cells.size() && step > 1; index += stride) {
    const auto remainder = static_cast<Cell>(static_cast<Cell>(cells[index] - extent.base) % step);
    if (remainder != 0) step = std::gcd(step, remainder);
  }
  return std::max<Cell>(step, 1);
}

/// Writes `(cell - extent.base) / step` to `quotients`, and returns whether every division was
/// exact.
///
/// It multiplies by the modular inverse of the odd factor of `step` (found by Newton's iteration),
/// then rotates right by the number of trailing zeros. That yields the quotient for a multiple of
/// `step`, and a value above every valid quotient otherwise.
template <class Cell, class Word = Cell>
bool divide_exactly(std::span<const Cell> cells, Extent<Cell> extent, Cell step, Cell* quotients) {
  // There is no 64-bit vector multiplication before AVX-512.
  if constexpr (sizeof(Word) == 8) {
    if (extent.range >> 32 == 0)
      return divide_exactly<Cell, std::uint32_t>(cells, extent, step, quotients);
  }
  const int trailing_zeros = std::countr_zero(step);
  const auto odd = static_cast<Word>(step >> trailing_zeros);
  Word inverse = odd;
  for (int round = 0; round < 5; ++round) {
    inverse = multiply_wrapping(inverse, static_cast<Word>(2 - multiply_wrapping(odd, inverse)));
  }
  Word highest = 0;
  run_with_active_isa([=, &highest] {
    // Local copies show the compiler that `quotients` does not alias them.
    const std::span all = cells;
    const Cell base = extent.base;
    Word high = 0;
    const int left_shift = -trailing_zeros & static_cast<int>(8 * sizeof(Word) - 1);
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Word product = multiply_wrapping(static_cast<Word>(all[index] - base), inverse);
      const auto quotient = static_cast<Word>(product >> trailing_zeros | product << left_shift);
      quotients[index] = quotient;
      high = quotient > high ? quotient : high;
    }
    highest = high;
  });
  return highest <= extent.range / step;
}

inline constexpr std::uint8_t step_flag = 0x80;

/// Encodes `cells` at `out` and returns the end. Clears `should_find_step` if it finds no common
/// step, because the column's other groups are then unlikely to have one.
template <class Cell>
std::byte* write_numbers(std::span<const Cell> cells, Extent<Cell> extent, bool& should_find_step,
                         std::byte* out) {
  alignas(64) std::array<Cell, group_size> quotients;
  Cell step = 1;
  if (should_find_step && extent.range > 1) {
    step = compute_common_step(cells, extent, cells.size() / 8 + 1);
    if (step > 1 && !divide_exactly(cells, extent, step, quotients.data())) {
      step = compute_common_step(cells, extent, 1);
      if (step > 1) divide_exactly(cells, extent, step, quotients.data());
    }
    should_find_step = step > 1;
  }
  const unsigned bits = get_bit_width(static_cast<Cell>(extent.range / step));
  out = store_little_endian(out, static_cast<std::uint8_t>(step > 1 ? bits | step_flag : bits));
  out = store_little_endian(out, extent.base);
  if (step > 1) out = store_little_endian(out, step);
  if (bits == 0) return out;

  const Cell* numbers = step > 1 ? quotients.data() : cells.data();
  const Cell base = step > 1 ? 0 : extent.base;
  if (cells.size() == group_size) {
    for_each_vector<Cell>([=](auto lanes, std::size_t first) {
      lanes.pack_group(numbers + first / sizeof(Cell), base, bits, out + first);
    });
    return out + bits * group_size / 8;
  }
  BitWriter writer(out);
  for (std::size_t index = 0; index < cells.size(); ++index) {
    writer.write(static_cast<Cell>(numbers[index] - base), bits);
  }
  return writer.finish();
}

template <class Cell>
void fill_cells(std::span<Cell> cells, Cell value) {
  run_with_active_isa([=] { std::fill(cells.begin(), cells.end(), value); });
}

template <class Cell>
void read_numbers(ByteCursor& in, std::span<Cell> cells) {
  const auto header = in.read_value<std::uint8_t>();
  const unsigned bits = header & (step_flag - 1U);
  const auto base = in.read_value<Cell>();
  const Cell step = (header & step_flag) != 0 ? in.read_value<Cell>() : Cell{1};
  require_valid_encoding(bits <= 8 * sizeof(Cell));
  const ByteSpan packed = in.get_remaining_bytes();
  in.read_bytes(get_byte_count(bits * cells.size()));
  if (bits == 0) return fill_cells(cells, base);
  if (cells.size() == group_size) {
    return for_each_vector<Cell>([=](auto lanes, std::size_t first) {
      lanes.unpack_group(packed.data() + first, base, step, bits,
                         cells.data() + first / sizeof(Cell));
    });
  }
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const auto offset = static_cast<Cell>(read_bits(packed, index * bits, bits));
    cells[index] = static_cast<Cell>(base + multiply_wrapping(step, offset));
  }
}

}  // namespace mka::codec
