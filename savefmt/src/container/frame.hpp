#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <mka/save/bytes.hpp>
#include <mka/state/schema.hpp>
#include <optional>
#include <string_view>

#include "codec/block.hpp"

// A save consists of a header, a sequence of frames and a trailer. Each frame has its own type, id
// and checksum, so a scan can recover intact frames without the index.

namespace mka::container {

inline constexpr std::size_t header_bytes = 16;
inline constexpr std::size_t trailer_bytes = 16;
inline constexpr std::size_t frame_header_bytes = 24;
inline constexpr std::string_view frame_marker = "\xF7MK1";

enum class FrameKind : std::uint8_t { metadata, block, padding, index, attachment };

/// Distinguishes the frames of different saves without using space: it is XORed into the high 32
/// bits of the checksum of each block and attachment. Other frames, and format 1, have no tag.
using Tag = std::uint32_t;
inline constexpr Tag no_tag = 0;

inline ByteSpan as_byte_span(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view as_string_view(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct BlockId {
  ColumnRef column;
  std::size_t block = 0;

  friend auto operator<=>(const BlockId&, const BlockId&) = default;
};

struct FrameHeader {
  FrameKind kind = FrameKind::block;
  codec::Method method = codec::Method::plain;
  BlockId id = {};
  Tag tag = no_tag;
  std::uint32_t payload_bytes = 0;
  std::uint64_t checksum = 0;

  std::uint64_t get_frame_size() const { return std::uint64_t{payload_bytes} + frame_header_bytes; }
};

/// Appends a frame to `out` and returns its checksum. The size and checksum fields of `header` are
/// ignored.
std::uint64_t append_frame(const FrameHeader& header, ByteSpan payload, Bytes& out);
/// Returns the frame header at the start of `bytes`, or `std::nullopt` if it is truncated or has no
/// marker. It does not verify the checksum.
std::optional<FrameHeader> peek_frame(ByteSpan bytes);
/// Returns the header if `frame` is exactly one frame and the low 32 bits of its checksum match.
/// The high 32 bits yield `tag`, which the caller must compare.
std::optional<FrameHeader> check_frame(ByteSpan frame);
/// Returns the untagged checksum of the complete `frame`.
std::uint64_t compute_frame_checksum(ByteSpan frame);

Bytes make_header(std::uint32_t version);
/// Returns the format version, if the file header is intact.
std::optional<std::uint32_t> read_header(const ByteSource& source);
Bytes make_trailer(std::uint64_t index_offset);
/// Returns the offset of the index, if an intact trailer starts at `offset`.
std::optional<std::uint64_t> read_trailer(const ByteSource& source, std::uint64_t offset);

/// Limits the decoded size of a file's cells, so that a reader can reject a decompression bomb
/// before allocating. The writer pads a file that would exceed the limit.
inline constexpr std::uint64_t cell_bytes_per_file_byte = 256;
constexpr std::uint64_t get_max_cell_bytes(std::uint64_t file_bytes) {
  return (std::uint64_t{128} << 20) + cell_bytes_per_file_byte * file_bytes;
}

}  // namespace mka::container
