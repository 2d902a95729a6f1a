#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mka/save/save.hpp>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "container/layout.hpp"

namespace mka::container {

/// An open save. It verifies the metadata on construction, and each block when it is read.
class Reader {
 public:
  Reader(SourcePtr source, std::shared_ptr<const Reader> base);

  static const Reader& from_save(const Save& save) { return *save.reader_; }

  const ByteSource& get_source() const { return *source_; }
  const Metadata& get_index() const { return index_; }
  const Layout& get_layout() const { return layout_; }
  const SaveSummary& get_summary() const { return summary_; }
  const SaveHeading& get_heading() const { return heading_; }
  Attachments read_attachments() const;

  void read_rows(ColumnRef column, RowRange rows, std::byte* out) const;
  /// Appends the stored frame of block `id` to `out`, retagged with `tag`. Returns its new
  /// checksum.
  std::uint64_t copy_frame(BlockId id, Tag tag, Bytes& out) const;
  void verify_checksums(Workers& workers) const;

 private:
  struct Scratch {
    Bytes frame;
    codec::BlockCodec codec;
  };
  using Cells = std::shared_ptr<const std::vector<std::uint64_t>>;

  void compute_block_offsets();
  void validate_metadata_frame() const;
  std::uint64_t get_attachments_offset() const;
  void require_in_base(BlockId id) const;
  /// Verifies the frame of block `id`, and calls `visit(header, frame, codec)`.
  template <class Use>
  void visit_frame(BlockId id, const Use& visit) const;
  void read_block(BlockId id, std::byte* out) const;
  Cells get_cached_block(BlockId id) const;
  std::unique_ptr<Scratch> acquire_scratch() const;

  SourcePtr source_;
  std::shared_ptr<const Reader> base_;
  std::uint64_t index_offset_ = 0;
  Metadata index_;
  Layout layout_;
  SaveSummary summary_;
  SaveHeading heading_;
  std::vector<std::uint64_t> offsets_;  // The file offset of each block's frame.

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Scratch>> scratch_pool_;
  mutable std::deque<std::pair<BlockId, Cells>> cache_;  // For reads of less than a block.
};

}  // namespace mka::container
