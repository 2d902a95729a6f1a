#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "container/frame.hpp"

namespace mka::container {

struct ByteRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

struct FoundFrame {
  FrameHeader header;
  ByteRange range;
};

/// The intact frames of all saves in a file, found by searching for markers instead of using stored
/// offsets.
struct FrameScan {
  std::vector<FoundFrame> frames;
  std::vector<ByteRange> holes;  ///< Ranges outside any frame, header or trailer, in order.
};

FrameScan scan_frames(const ByteSource& source);

/// Returns the first run of zeros in `hole` that indicates zero-filling: at least a disk sector, or
/// at least 16 bytes at the start of `hole` or the end of the file.
std::optional<ByteRange> find_zeros(const ByteSource& source, ByteRange hole);

}  // namespace mka::container
