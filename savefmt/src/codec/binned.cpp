#include "codec/binned.hpp"

#include <utility>
#include <vector>

#include "codec/numbers.hpp"

namespace mka::codec {
namespace {

// Each number below 16 has its own bin. Each higher power-of-two range is divided into four bins.
constexpr unsigned exact_bin_count = 16;

constexpr unsigned compute_bin(std::uint64_t number) {
  if (number < exact_bin_count) return static_cast<unsigned>(number);
  const unsigned extra_bit_count = get_bit_width(number) - 3;
  return 4 * extra_bit_count + 4 + static_cast<unsigned>(number >> extra_bit_count);
}
constexpr unsigned get_extra_bit_count(unsigned bin) {
  return bin < exact_bin_count ? 0 : bin / 4 - 2;
}
constexpr std::uint64_t get_bin_minimum(unsigned bin) {
  return bin < exact_bin_count ? bin : std::uint64_t{4 + bin % 4} << get_extra_bit_count(bin);
}
static_assert(compute_bin(16) == 16 && compute_bin(~std::uint64_t{0}) == 255 &&
              get_bin_minimum(17) == 20);

/// Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
template <class Cell>
Cell encode_zigzag(Cell number) {
  return static_cast<Cell>((number & sign_bit<Cell>) != 0 ? ~(number << 1) : number << 1);
}
template <class Cell>
Cell decode_zigzag(Cell number) {
  return static_cast<Cell>((number & 1) != 0 ? ~(number >> 1) : number >> 1);
}

template <class Cell>
void encode_cells(std::span<const Cell> cells, Cell sign_mask, bool use_differences, Zstd& zstd,
                  Bytes& out) {
  const Extent<Cell> extent = compute_extent(cells, sign_mask);
  const Cell step = compute_common_step(cells, extent, 1);
  std::vector<Cell> numbers(cells.size());
  divide_exactly(cells, extent, step, numbers.data());

  const std::size_t start = out.size();
  out.resize(start + 32 + cells.size_bytes());
  std::byte* const size_field = store_little_endian(
      store_little_endian(
          store_little_endian(out.data() + start, static_cast<std::uint8_t>(use_differences)),
          extent.base),
      step);
  std::byte* const first = size_field + sizeof(std::uint32_t);
  BitWriter extra_bits(first);
  Bytes bins(cells.size());
  Cell last = 0;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    Cell number = numbers[index];
    if (use_differences)
      number = encode_zigzag(static_cast<Cell>(number - std::exchange(last, number)));
    const unsigned bin = compute_bin(number);
    bins[index] = static_cast<std::byte>(bin);
    extra_bits.write(number - get_bin_minimum(bin), get_extra_bit_count(bin));
  }
  std::byte* const end = extra_bits.finish();
  store_little_endian(size_field, static_cast<std::uint32_t>(end - first));
  out.resize(static_cast<std::size_t>(end - out.data()));
  zstd.compress(bins, fast_level, out);
}

template <class Cell>
void decode_cells(ByteCursor in, std::span<Cell> cells, Zstd& zstd) {
  const auto use_differences = in.read_value<std::uint8_t>();
  const auto base = in.read_value<Cell>();
  const auto step = in.read_value<Cell>();
  const ByteSpan extra_bits = in.read_bytes(in.read_value<std::uint32_t>());
  Bytes bins(cells.size());
  zstd.decompress_exactly(in.get_remaining_bytes(), bins);
  std::size_t bit = 0;
  Cell last = 0;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const auto bin = static_cast<unsigned>(bins[index]);
    auto number = static_cast<Cell>(get_bin_minimum(bin) +
                                    read_bits(extra_bits, bit, get_extra_bit_count(bin)));
    bit += get_extra_bit_count(bin);
    if (use_differences != 0) number = last = static_cast<Cell>(last + decode_zigzag(number));
    cells[index] = static_cast<Cell>(base + multiply_wrapping(step, number));
  }
  require_valid_encoding(use_differences <= 1 && get_byte_count(bit) == extra_bits.size());
}

}  // namespace

void encode_binned(Type type, const std::byte* cells, std::size_t count, bool use_differences,
                   Zstd& zstd, Bytes& out) {
  dispatch_on_width(get_cell_width(type), [&]<class Cell>(Cell) {
    encode_cells(std::span(reinterpret_cast<const Cell*>(cells), count),
                 is_signed(type) ? sign_bit<Cell> : Cell{0}, use_differences, zstd, out);
  });
}

void decode_binned(ByteSpan in, std::size_t width, std::size_t count, Zstd& zstd,
                   std::byte* cells) {
  dispatch_on_width(width, [&]<class Cell>(Cell) {
    decode_cells(ByteCursor(in), std::span(reinterpret_cast<Cell*>(cells), count), zstd);
  });
}

}  // namespace mka::codec
