#pragma once

#include <cstddef>
#include <mka/detail/state/cell.hpp>
#include <mka/save/bytes.hpp>

#include "codec/zstd.hpp"

// The codec for numbers of mixed magnitude. Each number is split into a logarithmic bin, which is
// entropy-coded, and an offset within that bin, which is stored uncompressed.

namespace mka::codec {

/// Appends the encoding of `count` cells to `out`. With `use_differences`, it encodes each cell's
/// difference from the previous one.
void encode_binned(Type type, const std::byte* cells, std::size_t count, bool use_differences,
                   Zstd& zstd, Bytes& out);
void decode_binned(ByteSpan in, std::size_t width, std::size_t count, Zstd& zstd, std::byte* cells);

}  // namespace mka::codec
