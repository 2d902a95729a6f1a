#pragma once

#include <mka/save/heading.hpp>

#include "container/frame.hpp"
#include "container/metadata.hpp"

namespace mka::container {

struct MetadataFrame {
  Metadata metadata;
  std::uint64_t end = 0;  ///< The file offset after the frame.
};

/// Reads the file header and the leading metadata frame. Throws `ErrorKind::damaged` if either is
/// corrupt, without scanning the rest.
MetadataFrame read_metadata_frame(const ByteSource& source);
SaveHeading make_heading(const Metadata& metadata);

/// Returns the format version. Throws `ErrorKind::damaged` if the header is corrupt or the version
/// is unsupported.
std::uint32_t require_header(const ByteSource& source);
/// Returns the frame at `offset`. Throws `ErrorKind::damaged` unless it is intact and has `kind`
/// and `tag`.
ByteSpan read_frame(const ByteSource& source, FrameKind kind, std::uint64_t offset, Tag tag,
                    Bytes& buffer);

/// Returns the error cause if `attachments` has an invalid name or exceeds a limit.
std::optional<std::string> validate_attachments(const std::vector<AttachmentInfo>& attachments);
/// Returns the total size in bytes of the attachment frames that `metadata` lists.
std::uint64_t compute_attachment_frame_bytes(const Metadata& metadata);
/// Reads the attachment frames that start at `offset`. Throws `ErrorKind::damaged` if one is
/// corrupt.
Attachments read_attachment_frames(const ByteSource& source, const Metadata& metadata,
                                   std::uint64_t offset);

}  // namespace mka::container
