#include "container/scan.hpp"

#include <algorithm>

namespace mka::container {
namespace {

constexpr std::size_t window_bytes = std::size_t{64} << 10;
constexpr std::uint64_t max_frame_bytes = std::uint64_t{1} << 30;

class Scanner {
 public:
  explicit Scanner(const ByteSource& source) : source_(source), hash_budget_(8 * source.size()) {}

  FrameScan scan_source() {
    if (read_header(source_) >= 1U) mark_covered({0, header_bytes});
    for (std::uint64_t offset = covered_end_; offset < source_.size();) {
      offset = try_add_frame(offset) ? covered_end_ : find_next_marker(offset + 1);
    }
    mark_covered({source_.size(), source_.size()});
    return std::move(found_);
  }

 private:
  void mark_covered(ByteRange range) {
    if (range.first > covered_end_) found_.holes.push_back({covered_end_, range.first});
    covered_end_ = range.end;
  }

  std::size_t clamp_read_size(std::uint64_t offset, std::size_t size) const {
    return static_cast<std::size_t>(std::min<std::uint64_t>(size, source_.size() - offset));
  }

  std::uint64_t find_next_marker(std::uint64_t offset) {
    while (source_.size() - offset >= frame_header_bytes) {
      if (offset + frame_marker.size() > window_offset_ + window_.size()) {
        window_ = as_string_view(
            source_.read(offset, clamp_read_size(offset, window_bytes), window_buffer_));
        window_offset_ = offset;
      }
      const std::size_t match =
          window_.find(frame_marker, static_cast<std::size_t>(offset - window_offset_));
      if (match != std::string_view::npos) return window_offset_ + match;
      offset = window_offset_ + window_.size() - frame_marker.size() + 1;
    }
    return source_.size();
  }

  bool try_add_frame(std::uint64_t offset) {
    const auto header =
        peek_frame(source_.read(offset, clamp_read_size(offset, frame_header_bytes), buffer_));
    if (!header || header->get_frame_size() >
                       std::min({source_.size() - offset, max_frame_bytes, hash_budget_}))
      return false;
    const ByteRange range{offset, offset + header->get_frame_size()};
    const ByteSpan frame =
        source_.read(offset, static_cast<std::size_t>(header->get_frame_size()), buffer_);
    // The budget prevents quadratic time on a file that is full of false markers.
    hash_budget_ -= frame.size();
    const auto intact = check_frame(frame);
    const bool is_tagged =
        header->kind == FrameKind::block || header->kind == FrameKind::attachment;
    if (!intact || (!is_tagged && intact->tag != no_tag)) return false;
    mark_covered(range);
    found_.frames.push_back({*intact, range});
    if (header->kind == FrameKind::index && read_trailer(source_, range.end)) {
      mark_covered({range.end, range.end + trailer_bytes});
    }
    return true;
  }

  const ByteSource& source_;
  FrameScan found_;
  std::uint64_t covered_end_ = 0;
  std::uint64_t hash_budget_;
  Bytes buffer_;
  Bytes window_buffer_;
  std::string_view window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace

FrameScan scan_frames(const ByteSource& source) { return Scanner(source).scan_source(); }

std::optional<ByteRange> find_zeros(const ByteSource& source, ByteRange hole) {
  constexpr std::uint64_t sector_bytes = 512;
  std::uint64_t first = hole.first;
  const auto is_long_enough = [&](std::uint64_t end) {
    const bool is_at_boundary = first == hole.first || end == source.size();
    return end - first >= std::min(source.size(), is_at_boundary ? trailer_bytes : sector_bytes);
  };
  Bytes buffer;
  for (std::uint64_t offset = hole.first; offset < hole.end;) {
    const auto count =
        static_cast<std::size_t>(std::min<std::uint64_t>(window_bytes, hole.end - offset));
    const std::string_view window = as_string_view(source.read(offset, count, buffer));
    for (std::size_t next = 0; (next = window.find_first_not_of('\0', next)) < count;) {
      if (is_long_enough(offset + next)) return ByteRange{first, offset + next};
      next = std::min(window.find('\0', next), count);
      first = offset + next;
    }
    offset += count;
  }
  return is_long_enough(hole.end) ? std::optional(ByteRange{first, hole.end}) : std::nullopt;
}

}  // namespace mka::container
