#include "container/untagged.hpp"

#include <algorithm>
#include <array>
#include <mka/error.hpp>

// Format 1 has no tags, so without an index the owner of a block must be inferred. The frames are
// split into runs of adjacent, consecutively numbered blocks. The run directly after the metadata
// frame is accepted. A later run is accepted if the gap before it is overwritten data, not a
// boundary between concatenated files, or if it contains the clock that the metadata has. A run
// with a different clock ends the search.

namespace mka::container {
namespace {

enum class ClockMatch : std::uint8_t { absent, same, other };

ClockMatch compare_clock(const ByteSource& source, const Metadata& metadata,
                         std::span<const FoundFrame> run) {
  const auto table = metadata.schema.find(clock_table);
  std::size_t equal_count = 0;
  Bytes buffer;
  for (const auto& [block, range] : run) {
    if (block.id.column.table != table || block.id.column.column >= metadata.clock.size()) continue;
    const std::size_t width = get_cell_width(metadata.schema[block.id.column].type);
    alignas(std::uint64_t) std::array<std::byte, 8> cell{};
    const ByteSpan payload =
        source.read(range.first + frame_header_bytes, block.payload_bytes, buffer);
    try {
      codec::BlockCodec().decode(payload, block.method, width, 1, cell.data());
    } catch (const Error&) {
      return ClockMatch::other;
    }
    if (load_cell(cell.data(), width, 0) != metadata.clock[block.id.column.column]) {
      return ClockMatch::other;
    }
    ++equal_count;
  }
  return equal_count > 0 && equal_count == metadata.clock.size() ? ClockMatch::same
                                                                 : ClockMatch::absent;
}

/// Returns whether `gap` is zero-filled, or has exactly the size that the frame header at its start
/// declares.
bool is_overwritten_range(const ByteSource& source, ByteRange gap) {
  if (gap.end - gap.first < frame_header_bytes) return false;
  Bytes buffer;
  const auto header = peek_frame(source.read(gap.first, frame_header_bytes, buffer));
  return (header && header->get_frame_size() == gap.end - gap.first) || find_zeros(source, gap);
}

}  // namespace

bool is_listed(const Metadata& index, const Layout& layout, const FrameHeader& block) {
  return layout.contains(block.id) && index.block_checks[layout.get_block_index(block.id)] ==
                                          static_cast<std::uint32_t>(block.checksum);
}

std::vector<FoundFrame> find_format1_blocks(const ByteSource& source, const Metadata& metadata,
                                            std::span<const FoundFrame> frames,
                                            const Metadata* next_index) {
  if (next_index != nullptr) {
    const Layout next_layout(*next_index);
    while (frames.size() > 1 && is_listed(*next_index, next_layout, frames.back().header)) {
      frames = frames.first(frames.size() - 1);
    }
  }
  const Layout layout(metadata);
  const auto is_valid_block = [&](const FoundFrame& frame) {
    return frame.header.kind == FrameKind::block && frame.header.tag == no_tag &&
           layout.contains(frame.header.id);
  };
  const auto is_run_boundary = [&](const FoundFrame& a, const FoundFrame& b) {
    return a.range.end != b.range.first || !is_valid_block(b) ||
           layout.get_block_index(b.header.id) != layout.get_block_index(a.header.id) + 1;
  };
  std::vector<FoundFrame> accepted;
  std::uint64_t accepted_end = frames.front().range.end;
  for (auto first = frames.begin() + 1; first != frames.end() && is_valid_block(*first);) {
    const auto last = std::adjacent_find(first, frames.end(), is_run_boundary);
    const std::span run(first, last == frames.end() ? last : last + 1);
    const std::size_t number = layout.get_block_index(first->header.id);
    if (!accepted.empty() && number <= layout.get_block_index(accepted.back().header.id)) break;
    const ClockMatch clock = compare_clock(source, metadata, run);
    if (clock == ClockMatch::other) break;
    const bool is_after_metadata =
        accepted.empty() && number == 0 && first->range.first == accepted_end;
    const bool is_after_corruption =
        std::prev(first)->range.end == accepted_end &&
        is_overwritten_range(source, {accepted_end, first->range.first});
    if (is_after_metadata || is_after_corruption || clock == ClockMatch::same) {
      accepted.insert(accepted.end(), run.begin(), run.end());
      accepted_end = run.back().range.end;
    }
    first += std::ssize(run);
  }
  return accepted;
}

}  // namespace mka::container
