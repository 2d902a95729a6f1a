#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/cell_packer.hpp>

#include "codec/block.hpp"

namespace mka::detail {

CellPacker::CellPacker() : codec_(std::make_unique<codec::BlockCodec>()) {}
CellPacker::CellPacker(CellPacker&&) noexcept = default;
CellPacker& CellPacker::operator=(CellPacker&&) noexcept = default;
CellPacker::~CellPacker() = default;

ByteSpan CellPacker::pack_cells(Type type, const std::byte* cells, std::size_t count) {
  const codec::Block block{type, cells, count};
  smallest_.clear();
  const auto try_method = [&](codec::Method method) {
    const ByteSpan payload = codec_->encode(block, method);
    if (!smallest_.empty() && 1 + payload.size() >= smallest_.size()) return;
    smallest_.assign(1, static_cast<std::byte>(method));
    smallest_.insert(smallest_.end(), payload.begin(), payload.end());
  };
  try_method(codec::Method::packed);
  // Zstandard is slower, so it is tried only if bit packing saves under 25%, as for text and
  // floats.
  if (4 * smallest_.size() > 3 * block.size()) try_method(codec::Method::plain_zstd);
  return smallest_;
}

void CellPacker::unpack_cells(ByteSpan packed, Type type, std::size_t count, std::byte* cells) {
  ByteCursor in(packed);
  const auto method = in.read_enumerator<codec::Method>();
  codec_->decode(in.get_remaining_bytes(), method, get_cell_width(type), count, cells);
}

}  // namespace mka::detail
