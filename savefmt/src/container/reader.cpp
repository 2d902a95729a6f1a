#include "container/reader.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>

#include "container/heading.hpp"

namespace mka::container {
namespace {

constexpr std::size_t max_cached_blocks = 64;
constexpr std::size_t max_block_frame_bytes = frame_header_bytes + 8 * chunk_rows;

void require_valid(bool condition, const char* cause = "its index doesn't match its contents") {
  if (!condition) throw Error(ErrorKind::damaged, cause);
}

/// Returns the untagged frame of `kind` that occupies exactly [`first`, `end`), or throws.
ByteSpan read_exact_frame(const ByteSource& source, FrameKind kind, std::uint64_t first,
                          std::uint64_t end, Bytes& buffer) {
  const ByteSpan frame = read_frame(source, kind, first, no_tag, buffer);
  require_valid(first + frame.size() == end);
  return frame;
}

std::uint64_t find_index(const ByteSource& source) {
  require_header(source);
  const auto offset = read_trailer(source, source.size() - trailer_bytes);
  require_valid(offset.has_value());
  return *offset;
}

Metadata read_index(const ByteSource& source, std::uint64_t offset) {
  Bytes buffer;
  return decode_metadata(
      read_exact_frame(source, FrameKind::index, offset, source.size() - trailer_bytes, buffer)
          .subspan(frame_header_bytes));
}

}  // namespace

Reader::Reader(SourcePtr source, std::shared_ptr<const Reader> base)
    : source_(std::move(source)),
      base_(std::move(base)),
      index_offset_(find_index(*source_)),
      index_(read_index(*source_, index_offset_)),
      layout_(index_),
      summary_(make_summary(index_, layout_)),
      heading_(make_heading(index_)) {
  summary_.file_bytes = source_->size();
  require_valid(summary_.digest.fingerprint == index_.fingerprint,
                "its block hashes don't match its fingerprint");
  validate_metadata_frame();
  if (!std::ranges::contains(index_.block_sizes, 0U)) base_.reset();
  require_valid(!base_ || base_->index_.schema.tables == index_.schema.tables,
                "the keyframe's tables differ from those of its base keyframe");
  compute_block_offsets();
}

void Reader::validate_metadata_frame() const {
  Bytes buffer;
  const ByteSpan frame = read_exact_frame(*source_, FrameKind::metadata, header_bytes,
                                          get_attachments_offset(), buffer);
  require_valid(index_.format == read_header(*source_));
  require_valid(index_.tag ==
                (index_.format == 1 ? no_tag : compute_tag(peek_frame(frame)->checksum)));
}

std::uint64_t Reader::get_attachments_offset() const {
  return index_.first_block - compute_attachment_frame_bytes(index_);
}

Attachments Reader::read_attachments() const {
  return read_attachment_frames(*source_, index_, get_attachments_offset());
}

void Reader::require_in_base(BlockId id) const {
  require_valid(base_ && base_->layout_.contains(id) &&
                    base_->layout_.get_block_rows(id) == layout_.get_block_rows(id) &&
                    base_->index_.block_hashes[base_->layout_.get_block_index(id)] ==
                        index_.block_hashes[layout_.get_block_index(id)],
                "it is a partial save, and its base save is missing or different");
}

void Reader::compute_block_offsets() {
  std::uint64_t offset = index_.first_block;
  std::uint64_t cell_bytes = 0;
  for (const BlockId id : layout_.list_blocks()) {
    const std::size_t size = index_.block_sizes[offsets_.size()];
    offsets_.push_back(offset);
    offset += size;
    if (size == 0) {
      require_in_base(id);
      continue;
    }
    require_valid(size > frame_header_bytes && size <= max_block_frame_bytes);
    cell_bytes += layout_.get_block_rows(id).size() * get_cell_width(index_.schema[id.column].type);
  }
  Bytes buffer;
  if (offset != index_offset_)
    read_exact_frame(*source_, FrameKind::padding, offset, index_offset_, buffer);
  if (const std::uint64_t limit = get_max_cell_bytes(source_->size()); cell_bytes > limit) {
    throw Error(ErrorKind::damaged,
                std::format("it declares {} bytes of cells, and the limit for its file size is {}",
                            cell_bytes, limit));
  }
  if (layout_.get_cell_bytes() > SIZE_MAX / 2) {
    throw Error(ErrorKind::system, "the state is too large for a 32-bit program",
                "Use a 64-bit one", source_->get_name());
  }
}

std::unique_ptr<Reader::Scratch> Reader::acquire_scratch() const {
  const std::scoped_lock lock(mutex_);
  if (scratch_pool_.empty()) return std::make_unique<Scratch>();
  std::unique_ptr<Scratch> scratch = std::move(scratch_pool_.back());
  scratch_pool_.pop_back();
  return scratch;
}

template <class Use>
void Reader::visit_frame(BlockId id, const Use& visit) const {
  const std::size_t number = layout_.get_block_index(id);
  if (index_.block_sizes[number] == 0) return base_->visit_frame(id, visit);
  std::unique_ptr<Scratch> scratch = acquire_scratch();
  const RowRange rows = layout_.get_block_rows(id);
  const ByteSpan frame =
      source_->read(offsets_[number], index_.block_sizes[number], scratch->frame);
  try {
    const auto header = check_frame(frame);
    require_valid(header && header->kind == FrameKind::block && header->id == id &&
                      header->tag == index_.tag &&
                      static_cast<std::uint32_t>(header->checksum) == index_.block_checks[number],
                  "the checksum doesn't match");
    visit(*header, frame, scratch->codec);
  } catch (const Error& error) {
    throw Error(ErrorKind::damaged,
                std::format("{} is corrupt in rows {} to {}: {}",
                            index_.schema.format_column_name(id.column), rows.first, rows.end - 1,
                            error.cause()),
                {"Salvage it", Advice::salvage}, source_->get_name());
  }
  const std::scoped_lock lock(mutex_);
  scratch_pool_.push_back(std::move(scratch));
}

void Reader::read_block(BlockId id, std::byte* out) const {
  visit_frame(id, [&](const FrameHeader& header, ByteSpan frame, codec::BlockCodec& codec) {
    codec.decode(frame.subspan(frame_header_bytes), header.method,
                 get_cell_width(index_.schema[id.column].type), layout_.get_block_rows(id).size(),
                 out);
  });
}

std::uint64_t Reader::copy_frame(BlockId id, Tag tag, Bytes& out) const {
  std::uint64_t checksum = 0;
  visit_frame(id, [&](const FrameHeader& header, ByteSpan frame, codec::BlockCodec& /*codec*/) {
    checksum = header.checksum ^ (std::uint64_t{header.tag ^ tag} << 32);
    out.insert(out.end(), frame.begin(), frame.end());
    codec::store_little_endian(out.data() + out.size() - frame.size() + frame_marker.size(),
                               checksum);
  });
  return checksum;
}

Reader::Cells Reader::get_cached_block(BlockId id) const {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(cache_, id, &std::pair<BlockId, Cells>::first);
    if (found != cache_.end()) return found->second;
  }
  const auto cells =
      std::make_shared<std::vector<std::uint64_t>>(layout_.get_block_rows(id).size());
  read_block(id, reinterpret_cast<std::byte*>(cells->data()));
  const std::scoped_lock lock(mutex_);
  if (cache_.size() == max_cached_blocks) cache_.pop_back();
  cache_.emplace_front(id, cells);
  return cells;
}

void Reader::read_rows(ColumnRef column, RowRange rows, std::byte* out) const {
  if (rows.end > index_.rows[column.table]) {
    throw Error(
        ErrorKind::usage,
        std::format("{} has no row {}", index_.schema.format_column_name(column), rows.end - 1));
  }
  const std::size_t width = get_cell_width(index_.schema[column].type);
  for (std::size_t row = rows.first; row < rows.end;) {
    const BlockId id{column, row / chunk_rows};
    const RowRange block = layout_.get_block_rows(id);
    const RowRange overlap{row, std::min(rows.end, block.end)};
    std::byte* const destination = out + (row - rows.first) * width;
    if (overlap == block) {
      read_block(id, destination);
    } else {
      const Cells cells = get_cached_block(id);
      std::copy_n(reinterpret_cast<const std::byte*>(cells->data()) + (row - block.first) * width,
                  overlap.size() * width, destination);
    }
    row = overlap.end;
  }
}

void Reader::verify_checksums(Workers& workers) const {
  read_attachments();
  const std::vector<BlockId> blocks = layout_.list_blocks();
  workers.for_each(blocks.size(), [&](std::size_t number, unsigned) {
    if (index_.block_sizes[number] != 0) visit_frame(blocks[number], [](const auto&...) {});
  });
}

}  // namespace mka::container
