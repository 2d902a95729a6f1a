#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/save/bytes.hpp>
#include <vector>

// LZ77 compression of consecutive steps' change logs. A game repeats most of a step's rows and
// deltas a few steps later, so a block refers to the blocks before it. There is no entropy coder,
// whose setup would cost more than the rest of a small game's step. See docs/replay-format.md.

namespace mka {

/// No block refers to a step before the last multiple of this, which bounds the cost of a seek.
inline constexpr std::uint64_t window_reset_interval = 1'024;
/// The maximum size of a block before compression.
inline constexpr std::size_t max_block_bytes = std::size_t{1} << 26;

class WindowEncoder {
 public:
  /// Appends the compressed form of `block` to `out`.
  void encode_block(ByteSpan block, Bytes& out);
  /// Makes the next block independent of the earlier ones.
  void reset_window();

 private:
  void discard_window_prefix(std::size_t byte_count);

  Bytes window_;
  /// The stream position of `window_[0]`. Positions wrap around, and every match is verified.
  std::uint32_t window_position_ = 0;
  std::vector<std::uint32_t> positions_;  // The latest position of each hash of four bytes.
};

class WindowDecoder {
 public:
  /// Returns the block that `compressed` encodes, valid until the next call. Throws
  /// `ErrorKind::damaged` if it is malformed.
  ByteSpan decode_block(ByteSpan compressed);

 private:
  Bytes window_;
};

}  // namespace mka
