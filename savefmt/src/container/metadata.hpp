#pragma once

#include <cstdint>
#include <mka/internal/description.hpp>
#include <string>
#include <vector>

#include "container/frame.hpp"

namespace mka::container {

struct AttachmentInfo {
  std::string name;
  std::uint32_t size = 0;
};

/// metadata.fbs, decoded.
struct Metadata : Description {
  std::vector<std::uint32_t> rows = {};   ///< For each table.
  std::vector<std::uint64_t> clock = {};  ///< A copy of the clock's row, for recovery.
  std::uint32_t format = 1;
  std::int64_t written = 0;  ///< Microseconds since 1970, or 0.
  bool mid_step = false;
  std::string autosave = {};
  std::vector<AttachmentInfo> attachments = {};  ///< Sorted by name.

  Tag tag = no_tag;
  std::uint64_t first_block = 0;  ///< The file offset of the first block frame.
  std::uint64_t fingerprint = 0;
  std::vector<std::uint32_t> block_sizes = {};   ///< Frame sizes; 0 for a block in the base.
  std::vector<std::uint32_t> block_checks = {};  ///< The low 32 bits of each frame's checksum.
  std::vector<std::uint64_t> block_hashes = {};
  std::vector<std::uint64_t> parities = {};            ///< For each column.
  std::vector<std::uint32_t> keyed_chunk_counts = {};  ///< For each keyed table.
  std::vector<std::uint64_t> keyed_chunk_hashes = {};  ///< For each of their columns and chunks.
};

Bytes encode_metadata(const Metadata& metadata);
/// Decodes `bytes`. Throws `ErrorKind::damaged` if the encoding, schema or attachment list is
/// invalid. `Layout` and `make_summary` validate the other lists.
Metadata decode_metadata(ByteSpan bytes);

/// Returns the tag of the save whose metadata frame has `metadata_checksum`.
constexpr Tag compute_tag(std::uint64_t metadata_checksum) {
  return static_cast<Tag>(metadata_checksum >> 32) | 1;
}
/// Decodes the verified metadata frame `frame`, and computes the tag.
Metadata decode_metadata_frame(ByteSpan frame);

}  // namespace mka::container
