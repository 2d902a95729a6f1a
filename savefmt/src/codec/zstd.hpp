#pragma once

#include <zstd.h>

#include <cstddef>
#include <memory>
#include <mka/save/bytes.hpp>
#include <new>
#include <span>

#include "codec/wire.hpp"

namespace mka::codec {

inline constexpr int fast_level = 1;
inline constexpr int thorough_level = 6;

/// Wraps Zstandard, with contexts that are created on first use and reused.
class Zstd {
 public:
  /// Appends one frame to `out`.
  void compress(ByteSpan in, int level, Bytes& out) {
    if (!compressor_) compressor_.reset(ZSTD_createCCtx());
    if (!compressor_) throw std::bad_alloc();
    const std::size_t start = out.size();
    out.resize(start + ZSTD_compressBound(in.size()));
    // On small inputs Zstandard's default minimum match is so short that it enlarges numeric data.
    constexpr int min_match = 7;
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_minMatch, level == fast_level ? min_match : 0);
    const std::size_t size = ZSTD_compress2(compressor_.get(), out.data() + start,
                                            out.size() - start, in.data(), in.size());
    if (ZSTD_isError(size) != 0)
      throw std::bad_alloc();  // With `ZSTD_compressBound` bytes, only allocation can fail.
    out.resize(start + size);
  }

  /// Decompresses `in` and returns the filled prefix of `buffer`. It never allocates from the size
  /// that a frame declares.
  ByteSpan decompress(ByteSpan in, std::span<std::byte> buffer) {
    if (!decompressor_) decompressor_.reset(ZSTD_createDCtx());
    if (!decompressor_) throw std::bad_alloc();
    const std::size_t size = ZSTD_decompressDCtx(decompressor_.get(), buffer.data(), buffer.size(),
                                                 in.data(), in.size());
    require_valid_encoding(ZSTD_isError(size) == 0);
    return buffer.first(size);
  }

  void decompress_exactly(ByteSpan in, std::span<std::byte> buffer) {
    require_valid_encoding(decompress(in, buffer).size() == buffer.size());
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor_{nullptr, ZSTD_freeCCtx};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decompressor_{nullptr, ZSTD_freeDCtx};
};

}  // namespace mka::codec
