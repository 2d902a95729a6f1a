#include "codec/packed.hpp"

#include <optional>

#include "codec/numbers.hpp"

namespace mka::codec {
namespace {

constexpr std::uint8_t form_sparse = 1;
constexpr std::uint8_t form_differences = 2;

constexpr std::size_t sample_size = 16;
constexpr std::size_t position_bits = 10;

using Bitmap = std::array<std::uint64_t, group_size / 64>;
using Positions = std::array<std::uint16_t, group_size>;

constexpr bool uses_bitmap(std::size_t exception_count, std::size_t count) {
  return exception_count * position_bits >= count;
}

template <class Visit>
void for_each_bit(const Bitmap& bitmap, const Visit& visit) {
  for (std::size_t word = 0; word < bitmap.size(); ++word) {
    for (std::uint64_t bits = bitmap[word]; bits != 0; bits &= bits - 1) {
      visit(word * 64 + static_cast<std::size_t>(std::countr_zero(bits)));
    }
  }
}

std::size_t count_bits(const Bitmap& bitmap) {
  std::size_t count = 0;
  for (const std::uint64_t word : bitmap) count += static_cast<std::size_t>(std::popcount(word));
  return count;
}

template <class Cell>
Bitmap make_exception_bitmap(std::span<const Cell> cells, Cell common) {
  alignas(64) std::array<std::uint8_t, group_size> flags{};
  for (std::size_t index = 0; index < cells.size(); ++index)
    flags[index] = cells[index] != common ? 1 : 0;
  // The product gathers the low bits of eight bytes in its top byte.
  alignas(64) std::array<std::byte, group_size / 8> bytes;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const auto flag_bytes =
        load_little_endian<std::uint64_t>(reinterpret_cast<std::byte*>(flags.data()) + 8 * index);
    bytes[index] = static_cast<std::byte>(flag_bytes * 0x0102'0408'1020'4080 >> 56);
  }
  Bitmap bitmap;
  for (std::size_t index = 0; index < bitmap.size(); ++index) {
    bitmap[index] = load_little_endian<std::uint64_t>(bytes.data() + 8 * index);
  }
  return bitmap;
}

/// A sample of a group, used to predict its smallest form.
template <class Cell>
struct Sample {
  std::array<Cell, sample_size> numbers;

  /// Returns the Boyer-Moore majority candidate if it fills at least half of the sample.
  std::optional<Cell> find_majority() const {
    Cell candidate = 0;
    int balance = 0;
    for (const Cell number : numbers) {
      candidate = balance == 0 ? number : candidate;
      balance += number == candidate ? 1 : -1;
    }
    const auto votes = static_cast<std::size_t>(std::ranges::count(numbers, candidate));
    return 2 * votes >= sample_size ? std::optional(candidate) : std::nullopt;
  }

  unsigned compute_signed_bit_width() const {
    const auto [low, high] = std::ranges::minmax(
        numbers, {}, [](Cell number) { return static_cast<std::make_signed_t<Cell>>(number); });
    return get_bit_width(static_cast<Cell>(high - low));
  }
};

/// Bit-packs a group of cells at the width that their range requires. Two transforms can reduce the
/// size: storing only the exceptions to one common value, and storing successive differences.
/// Trying every form would be slow, so a sample selects the candidates.
template <class Cell>
class GroupEncoder {
 public:
  using Cells = std::span<const Cell>;

  explicit GroupEncoder(bool is_signed) : sign_mask_(is_signed ? sign_bit<Cell> : Cell{0}) {}

  std::byte* encode_group(Cells cells, std::byte* out) {
    const Extent<Cell> extent = compute_extent(cells, sign_mask_);
    if (extent.range == 0 || cells.size() < 2 * sample_size) {
      return write_numbers(cells, extent, should_find_step_[0],
                           store_little_endian(out, std::uint8_t{0}));
    }
    Sample<Cell> values;
    Sample<Cell> differences;
    // An odd stride avoids aliasing with patterns whose period is a power of two.
    const std::size_t stride = (cells.size() / sample_size - 1) | 1;
    for (std::size_t index = 0; index < sample_size; ++index) {
      values.numbers[index] = cells[index * stride];
      differences.numbers[index] =
          static_cast<Cell>(cells[index * stride + 1] - cells[index * stride]);
    }
    const auto common = values.find_majority();
    const auto common_difference = differences.find_majority();
    std::byte* const end = write_form(0, cells, extent, common, out);

    const auto size = static_cast<std::size_t>(end - out);
    const std::size_t difference_bits = differences.compute_signed_bit_width();
    const bool is_smooth =
        difference_bits + 2 <= get_bit_width(extent.range) && (!common || difference_bits == 0);
    if (!(is_smooth || (common_difference && !common)) || size < 2 * sample_size) return end;
    return try_differences(cells, common_difference, out, size);
  }

 private:
  /// Replaces the `size` bytes at `out` with the difference encoding if that is smaller. Returns
  /// the end of the output.
  std::byte* try_differences(Cells cells, std::optional<Cell> common, std::byte* out,
                             std::size_t size) {
    alignas(64) std::array<Cell, group_size> buffer;
    run_with_active_isa([cells, differences = buffer.data()] {
      for (std::size_t index = 1; index < cells.size(); ++index) {
        differences[index] = static_cast<Cell>(cells[index] - cells[index - 1]);
      }
    });
    buffer[0] = common.value_or(buffer[1]);
    const Cells differences(buffer.data(), cells.size());
    std::array<std::byte, get_packed_size_bound(sizeof buffer)> encoded;
    std::byte* end =
        write_form(form_differences, differences, compute_extent(differences, sign_bit<Cell>),
                   common, encoded.data());
    end = store_little_endian(end, static_cast<Cell>(cells[0] - differences[0]));
    if (static_cast<std::size_t>(end - encoded.data()) >= size) return out + size;
    return std::copy(encoded.data(), end, out);
  }

  std::byte* write_form(std::uint8_t form, Cells numbers, Extent<Cell> extent,
                        std::optional<Cell> common, std::byte* out) {
    if (common && extent.range != 0) {
      Bitmap bitmap;
      std::size_t exception_count = 0;
      run_with_active_isa([&] {
        bitmap = make_exception_bitmap(numbers, *common);
        exception_count = count_bits(bitmap);
      });
      const std::size_t bits = get_bit_width(extent.range);
      const std::size_t position_bit_count =
          std::min(numbers.size(), exception_count * position_bits);
      if (position_bit_count + exception_count * bits + 64 < numbers.size() * bits) {
        return write_sparse(form | form_sparse, numbers, *common, bitmap, out);
      }
    }
    return write_numbers(numbers, extent, should_find_step_[form], store_little_endian(out, form));
  }

  std::byte* write_sparse(std::uint8_t form, Cells numbers, Cell common, const Bitmap& bitmap,
                          std::byte* out) {
    alignas(64) std::array<Cell, group_size> exception_values;
    Positions positions;
    std::size_t count = 0;
    run_with_active_isa([&] {
      std::size_t found = 0;
      const Cell* const all = numbers.data();
      for_each_bit(bitmap, [&](std::size_t index) {
        positions[found] = static_cast<std::uint16_t>(index);
        exception_values[found++] = all[index];
      });
      count = found;
    });
    out = store_little_endian(store_little_endian(store_little_endian(out, form), common),
                              static_cast<std::uint16_t>(count));
    if (uses_bitmap(count, numbers.size())) {
      for (std::size_t word = 0; word < bitmap.size(); ++word)
        store_little_endian(out + 8 * word, bitmap[word]);
      out += get_byte_count(numbers.size());
    } else {
      BitWriter writer(out);
      for (std::size_t index = 0; index < count; ++index)
        writer.write(positions[index], position_bits);
      out = writer.finish();
    }
    const Cells exceptions(exception_values.data(), count);
    const Cell sign_mask = (form & form_differences) != 0 ? sign_bit<Cell> : sign_mask_;
    return write_numbers(exceptions, compute_extent(exceptions, sign_mask), should_find_step_[form],
                         out);
  }

  Cell sign_mask_;
  std::array<bool, 4> should_find_step_{true, true, true, true};  // For each form.
};

template <class Cell>
void read_sparse(ByteCursor& in, std::span<Cell> numbers) {
  fill_cells(numbers, in.read_value<Cell>());
  const std::size_t count = in.read_value<std::uint16_t>();
  require_valid_encoding(count <= numbers.size());
  const bool has_bitmap = uses_bitmap(count, numbers.size());
  const ByteSpan position_bytes =
      in.read_bytes(get_byte_count(has_bitmap ? numbers.size() : count * position_bits));
  alignas(64) std::array<Cell, group_size> exception_values;
  read_numbers(in, std::span(exception_values.data(), count));
  if (!has_bitmap) {
    for (std::size_t index = 0; index < count; ++index) {
      const auto row =
          static_cast<std::size_t>(read_bits(position_bytes, index * position_bits, position_bits));
      require_valid_encoding(row < numbers.size());
      numbers[row] = exception_values[index];
    }
    return;
  }
  Bitmap bitmap{};
  std::memcpy(bitmap.data(), position_bytes.data(), position_bytes.size());
  for (std::uint64_t& word : bitmap) word = to_little_endian(word);
  require_valid_encoding(read_bits(position_bytes, numbers.size(), 8) == 0);
  run_with_active_isa([&] {
    require_valid_encoding(count_bits(bitmap) == count);
    Cell* const all = numbers.data();
    const Cell* next = exception_values.data();
    for_each_bit(bitmap, [&](std::size_t index) { all[index] = *next++; });
  });
}

template <class Cell>
void read_group(ByteCursor& in, std::span<Cell> cells) {
  const auto form = in.read_value<std::uint8_t>();
  require_valid_encoding(form <= (form_sparse | form_differences));
  if ((form & form_sparse) != 0) {
    read_sparse(in, cells);
  } else {
    read_numbers(in, cells);
  }
  if ((form & form_differences) == 0) return;
  auto sum = in.read_value<Cell>();
  for (Cell& cell : cells) cell = sum = static_cast<Cell>(sum + cell);
}

}  // namespace

std::byte* encode_packed(Type type, const std::byte* cells, std::size_t count, std::byte* out) {
  return dispatch_on_width(get_cell_width(type), [&]<class Cell>(Cell) {
    const std::span all(reinterpret_cast<const Cell*>(cells), count);
    GroupEncoder<Cell> encoder(is_signed(type));
    for (std::size_t index = 0; index < count; index += group_size) {
      out = encoder.encode_group(all.subspan(index, std::min(group_size, count - index)), out);
    }
    return out;
  });
}

void decode_packed(ByteSpan in, std::size_t width, std::size_t count, std::byte* cells) {
  ByteCursor cursor(in);
  dispatch_on_width(width, [&]<class Cell>(Cell) {
    const std::span all(reinterpret_cast<Cell*>(cells), count);
    for (std::size_t index = 0; index < count; index += group_size) {
      read_group(cursor, all.subspan(index, std::min(group_size, count - index)));
    }
  });
  require_valid_encoding(cursor.get_remaining_bytes().empty());
}

}  // namespace mka::codec
