#include "codec/block.hpp"

#include <algorithm>
#include <mka/detail/isa.hpp>

#include "codec/binned.hpp"

namespace mka::codec {
namespace {

void split_planes(const Block& block, std::byte* planes) {
  dispatch_on_width(get_cell_width(block.type), [&]<class Cell>(Cell) {
    run_with_active_isa(
        [cells = reinterpret_cast<const Cell*>(block.cells), count = block.count, planes] {
          for (std::size_t plane = 0; plane < sizeof(Cell); ++plane) {
            for (std::size_t index = 0; index < count; ++index) {
              planes[plane * count + index] = static_cast<std::byte>(cells[index] >> 8 * plane);
            }
          }
        });
  });
}

void join_planes(const std::byte* planes, std::size_t width, std::size_t count, std::byte* out) {
  dispatch_on_width(width, [&]<class Cell>(Cell) {
    run_with_active_isa([cells = reinterpret_cast<Cell*>(out), count, planes] {
      for (std::size_t index = 0; index < count; ++index) {
        Cell cell = 0;
        for (std::size_t plane = 0; plane < sizeof(Cell); ++plane) {
          cell |= static_cast<Cell>(static_cast<Cell>(planes[plane * count + index]) << 8 * plane);
        }
        cells[index] = cell;
      }
    });
  });
}

}  // namespace

std::span<std::byte> BlockCodec::reserve_scratch(std::size_t size) {
  if (scratch_.size() < size) scratch_.resize(size);
  return std::span(scratch_).first(size);
}

ByteSpan BlockCodec::encode_plain_block(const Block& block) {
  if constexpr (std::endian::native == std::endian::little) return {block.cells, block.size()};
  const std::span buffer = reserve_scratch(block.size());
  std::copy_n(block.cells, buffer.size(), buffer.data());
  swap_if_big_endian(buffer.data(), get_cell_width(block.type), block.count);
  return buffer;
}

ByteSpan BlockCodec::encode_packed_block(const Block& block) {
  std::byte* const buffer = reserve_scratch(get_packed_size_bound(block.size())).data();
  return {buffer, encode_packed(block.type, block.cells, block.count, buffer)};
}

ByteSpan BlockCodec::encode(const Block& block, Method method, bool is_thorough) {
  const int level = is_thorough ? thorough_level : fast_level;
  result_.clear();
  switch (method) {
    case Method::plain:
      return encode_plain_block(block);
    case Method::packed:
      return encode_packed_block(block);
    case Method::plain_zstd:
      zstd_.compress(encode_plain_block(block), level, result_);
      break;
    case Method::packed_zstd:
      zstd_.compress(encode_packed_block(block), level, result_);
      break;
    case Method::planes_zstd: {
      const std::span planes = reserve_scratch(block.size());
      split_planes(block, planes.data());
      for (std::size_t offset = 0; offset < planes.size(); offset += block.count) {
        zstd_.compress(planes.subspan(offset, block.count), level, result_);
      }
      break;
    }
    case Method::binned: {
      encode_binned(block.type, block.cells, block.count, false, zstd_, result_);
      const std::size_t size = result_.size();
      encode_binned(block.type, block.cells, block.count, true, zstd_, result_);
      const ByteSpan both(result_);
      return size <= both.size() - size ? both.first(size) : both.subspan(size);
    }
  }
  return result_;
}

void BlockCodec::decode(ByteSpan in, Method method, std::size_t width, std::size_t count,
                        std::byte* cells) {
  const std::size_t size = count * width;
  switch (method) {
    case Method::plain:
      require_valid_encoding(in.size() == size);
      std::ranges::copy(in, cells);
      return swap_if_big_endian(cells, width, count);
    case Method::packed:
      return decode_packed(in, width, count, cells);
    case Method::plain_zstd:
      zstd_.decompress_exactly(in, {cells, size});
      return swap_if_big_endian(cells, width, count);
    case Method::packed_zstd:
      return decode_packed(zstd_.decompress(in, reserve_scratch(get_packed_size_bound(size))),
                           width, count, cells);
    case Method::planes_zstd:
      zstd_.decompress_exactly(in, reserve_scratch(size));
      return join_planes(scratch_.data(), width, count, cells);
    case Method::binned:
      return decode_binned(in, width, count, zstd_, cells);
  }
  require_valid_encoding(false);
}

}  // namespace mka::codec
