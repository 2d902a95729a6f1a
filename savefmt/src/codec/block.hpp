#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/cell.hpp>
#include <mka/save/bytes.hpp>

#include "codec/packed.hpp"
#include "codec/zstd.hpp"

namespace mka::codec {

/// A block's encoding. The values are stored in files, so only append to this list.
enum class Method : std::uint8_t {
  plain,        ///< The little-endian cells.
  packed,       ///< See packed.hpp.
  plain_zstd,   ///< `plain`, compressed.
  planes_zstd,  ///< Split into byte planes, each compressed separately.
  packed_zstd,  ///< `packed`, compressed.
  binned,       ///< See binned.hpp.
};

/// From 1 to `chunk_rows` cells, in the machine's byte order and aligned for their type.
struct Block {
  Type type = Type::u8;
  const std::byte* cells = nullptr;
  std::size_t count = 0;

  std::size_t size() const { return count * get_cell_width(type); }
};

/// Encodes and decodes blocks. It owns scratch memory, so each thread needs its own instance.
class BlockCodec {
 public:
  /// Returns the encoding of `block`, valid until the next call. `is_thorough` selects a slower,
  /// higher compression level.
  ByteSpan encode(const Block& block, Method method, bool is_thorough = false);
  /// Decodes the untrusted `in` into `cells`. Throws unless it encodes exactly `count` cells of
  /// `width` bytes.
  void decode(ByteSpan in, Method method, std::size_t width, std::size_t count, std::byte* cells);

 private:
  ByteSpan encode_plain_block(const Block& block);
  ByteSpan encode_packed_block(const Block& block);
  std::span<std::byte> reserve_scratch(std::size_t size);

  Zstd zstd_;
  Bytes scratch_;
  Bytes result_;
};

}  // namespace mka::codec
