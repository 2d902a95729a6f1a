#pragma once

#include <cstddef>
#include <memory>
#include <mka/detail/state/cell.hpp>
#include <mka/save/bytes.hpp>

namespace mka::codec {
class BlockCodec;
}

namespace mka::detail {

/// Applies the save codecs to cells outside a save file. Each call handles 1 to `chunk_rows` cells,
/// in native byte order and aligned for their type.
class CellPacker {
 public:
  CellPacker();
  CellPacker(CellPacker&&) noexcept;
  CellPacker& operator=(CellPacker&&) noexcept;
  ~CellPacker();

  /// Returns the encoding of `count` cells of `type`. It is valid until the next call.
  ByteSpan pack_cells(Type type, const std::byte* cells, std::size_t count);
  /// Decodes the untrusted `packed` into `cells`. Throws unless it encodes exactly `count` cells.
  void unpack_cells(ByteSpan packed, Type type, std::size_t count, std::byte* cells);

 private:
  std::unique_ptr<codec::BlockCodec> codec_;
  Bytes smallest_;
};

}  // namespace mka::detail
