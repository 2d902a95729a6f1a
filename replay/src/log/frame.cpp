#include "log/frame.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/replay/recording.hpp>
#include <utility>

namespace mka {
namespace {

/// A header's first three bytes in each format: F5 'M' and then 'K', '2' or '3'.
constexpr std::array<std::uint64_t, recording_format_version> frame_markers{0x4B4DF5, 0x324DF5,
                                                                            0x334DF5};
constexpr std::size_t read_ahead_bytes = std::size_t{1} << 16;

/// The preamble and each header end in a checksum of their other bytes.
std::uint32_t compute_checksum(const std::byte* first, std::size_t size) {
  return static_cast<std::uint32_t>(hash_bytes({first, size - 4}));
}

std::uint32_t store_checksum(std::byte* first, std::size_t size) {
  const std::uint32_t checksum = compute_checksum(first, size);
  store_number(first + size - 4, 4, checksum);
  return checksum;
}

std::uint32_t load_u32(const std::byte* data) {
  return static_cast<std::uint32_t>(load_number(data, 4));
}

bool has_valid_checksum(const std::byte* first, std::size_t size) {
  return load_u32(first + size - 4) == compute_checksum(first, size);
}

/// Writes the header of the frame at `data`, whose payload is already there. Returns its checksum.
std::uint32_t write_frame_header(std::byte* data, const Frame& header, std::size_t length) {
  store_number(data, 3, frame_markers.at(header.format - 1));
  store_number(data + 3, 1, static_cast<std::uint8_t>(header.kind));
  store_number(data + 4, 4, length);
  store_number(data + 8, 4, header.step);
  store_number(data + 12, 4, header.link);
  store_number(data + 16, 8, hash_bytes({data + frame_header_bytes, length}));
  return store_checksum(data, frame_header_bytes);
}

class KeyframeSource final : public ByteSource {
 public:
  KeyframeSource(SourcePtr file, std::uint64_t first, std::uint64_t end)
      : file_(std::move(file)), first_(first), stored_bytes_(end - first) {}

  std::string get_name() const override { return file_->get_name(); }

  std::uint64_t size() const override {
    const std::uint64_t last =
        std::max<std::uint64_t>(stored_bytes_ % piece_stride, frame_header_bytes);
    return stored_bytes_ / piece_stride * piece_bytes + last - frame_header_bytes;
  }

 protected:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    if (count == 0) return {};
    const std::uint64_t first = to_file_offset(offset);
    const auto stored_bytes =
        static_cast<std::size_t>(to_file_offset(offset + count - 1) + 1 - first);
    const ByteSpan read = file_->read(first, stored_bytes, buffer);
    if (stored_bytes == count) return read;
    // Removes the frame headers between pieces, in place if the file was read into `buffer`.
    if (buffer.size() < count) buffer.resize(count);
    for (std::size_t copied_bytes = 0; copied_bytes < count;) {
      const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(
          count - copied_bytes, piece_bytes - (offset + copied_bytes) % piece_bytes));
      std::memmove(buffer.data() + copied_bytes,
                   read.data() + (to_file_offset(offset + copied_bytes) - first), size);
      copied_bytes += size;
    }
    return {buffer.data(), count};
  }

 private:
  std::uint64_t to_file_offset(std::uint64_t offset) const {
    return first_ + offset + (offset / piece_bytes + 1) * frame_header_bytes;
  }

  SourcePtr file_;
  std::uint64_t first_;
  std::uint64_t stored_bytes_;
};

}  // namespace

std::optional<Preamble> read_preamble(const ByteSource& source) {
  if (source.size() < preamble_bytes) return std::nullopt;
  Bytes buffer;
  const std::byte* data = source.read(0, preamble_bytes, buffer).data();
  if (std::memcmp(data, recording_magic.data(), recording_magic.size()) != 0 ||
      !has_valid_checksum(data, preamble_bytes)) {
    return std::nullopt;
  }
  const std::uint32_t flag_bits = load_u32(data + 12);
  const RecordingFlags flags{(flag_bits & 1) != 0, (flag_bits & 2) != 0, (flag_bits & 4) != 0,
                             (flag_bits & 8) != 0};
  return Preamble{load_u32(data + 8), flags, load_u32(data + 16)};
}

Bytes encode_preamble(std::uint32_t version, RecordingFlags flags) {
  Bytes preamble(preamble_bytes);
  std::byte* data = preamble.data();
  std::memcpy(data, recording_magic.data(), recording_magic.size());
  store_number(data + 8, 4, version);
  store_number(data + 12, 4,
               (flags.is_new_game ? 1 : 0) | (flags.is_salvaged ? 2 : 0) |
                   (flags.is_detached ? 4 : 0) | (flags.is_watched ? 8 : 0));
  store_checksum(data, preamble_bytes);
  return preamble;
}

Bytes encode_frame(const Frame& header, ByteSpan payload) {
  Bytes frame(frame_header_bytes + payload.size());
  std::ranges::copy(payload, frame.data() + frame_header_bytes);
  write_frame_header(frame.data(), header, payload.size());
  return frame;
}

FrameWriter::FrameWriter(ByteSink& sink, RecordingFlags flags)
    : sink_(&sink),
      buffer_(encode_preamble(recording_format_version, flags)),
      links_({recording_format_version, flags, load_u32(buffer_.data() + 16)}) {}

void FrameWriter::begin_write() {
  if (!std::exchange(is_write_pending_, true)) return;
  throw Error(ErrorKind::usage, "the recording cannot continue after a failed write");
}

Bytes& FrameWriter::begin_frame() {
  begin_write();
  frame_offset_ = buffer_.size();
  append_zeros(buffer_, frame_header_bytes);
  return buffer_;
}

void FrameWriter::end_frame(FrameKind kind, std::uint64_t step) {
  const std::size_t length = get_payload_bytes();
  if (length > max_frame_bytes) {
    throw Error(ErrorKind::usage,
                std::format("step {} is too large to record: {} bytes exceed the limit of {}", step,
                            length, max_frame_bytes));
  }
  const Frame header{.format = recording_format_version,
                     .kind = kind,
                     .step = step,
                     .link = links_.get_expected_link(kind)};
  links_.add_frame(kind, write_frame_header(buffer_.data() + frame_offset_, header, length));
  is_write_pending_ = false;
  if (buffer_.size() >= piece_bytes) flush();
}

void FrameWriter::flush() {
  if (buffer_.empty()) return;
  begin_write();
  sink_->append(buffer_);
  is_write_pending_ = false;
  flushed_bytes_ += buffer_.size();
  buffer_.clear();
}

FrameReader::FrameReader(SourcePtr source) : source_(std::move(source)) {}

/// Returns the buffered bytes from `offset` on: at least `min_bytes`, unless the file ends first.
ByteSpan FrameReader::read_window(std::uint64_t offset, std::size_t min_bytes) {
  if (offset >= source_->size()) return {};
  const std::uint64_t window_end = window_offset_ + window_.size();
  if (offset < window_offset_ || offset + min_bytes > window_end) {
    // Read ahead on sequential access, but not when skipping the pieces of a keyframe.
    const std::size_t requested_bytes =
        std::max(min_bytes, offset <= window_end ? read_ahead_bytes : 0);
    const std::uint64_t count = std::min<std::uint64_t>(requested_bytes, source_->size() - offset);
    window_ = {};
    window_ = source_->read(offset, static_cast<std::size_t>(count), buffer_);
    window_offset_ = offset;
  }
  return window_.subspan(static_cast<std::size_t>(offset - window_offset_));
}

std::optional<Frame> FrameReader::read_frame(std::uint64_t offset) {
  const ByteSpan bytes = read_window(offset, frame_header_bytes);
  const std::byte* data = bytes.data();
  if (bytes.size() < frame_header_bytes) return std::nullopt;
  const auto marker = std::ranges::find(frame_markers, load_number(data, 3));
  if (marker == frame_markers.end() || !has_valid_checksum(data, frame_header_bytes) ||
      load_u32(data + 4) > max_frame_bytes) {
    return std::nullopt;
  }
  return Frame{offset,
               static_cast<std::uint32_t>(marker - frame_markers.begin() + 1),
               static_cast<FrameKind>(data[3]),
               load_u32(data + 4),
               load_u32(data + 8),
               load_u32(data + 12),
               load_number(data + 16, 8),
               load_u32(data + 24)};
}

std::optional<Frame> FrameReader::find_frame(std::uint64_t offset) {
  while (offset + frame_header_bytes <= source_->size()) {
    if (const auto frame = read_frame(offset)) return frame;
    const ByteSpan rest = read_window(++offset, 1);
    offset += std::ranges::find(rest, std::byte{0xF5}) - rest.begin();
  }
  return std::nullopt;
}

std::optional<Frame> FrameReader::find_next_frame(const Frame& frame) {
  const auto next = read_frame(frame.get_end_offset());
  return next ? next : find_frame(frame.offset + frame_header_bytes);
}

std::optional<Frame> FrameReader::find_frame_before(std::uint64_t end, FrameKind kind,
                                                    std::size_t length) {
  if (end < frame_header_bytes + length) return std::nullopt;
  const auto frame = read_frame(end - frame_header_bytes - length);
  return frame && frame->kind == kind && frame->length == length ? frame : std::nullopt;
}

std::optional<Frame> FrameReader::find_successor_frame() {
  return find_frame_before(source_->size(), FrameKind::successor, successor_bytes);
}

std::optional<Frame> FrameReader::find_end_frame() {
  const auto successor = find_successor_frame();
  return find_frame_before(successor ? successor->offset : source_->size(), FrameKind::end, 0);
}

std::optional<ByteSpan> FrameReader::read_payload(const Frame& frame) {
  if (frame.get_end_offset() > source_->size()) return std::nullopt;
  const ByteSpan bytes =
      read_window(frame.offset + frame_header_bytes, frame.length).first(frame.length);
  return hash_bytes(bytes) == frame.payload_hash ? std::optional(bytes) : std::nullopt;
}

bool FrameReader::is_zero_filled_from(std::uint64_t offset) {
  while (offset < source_->size()) {
    const ByteSpan bytes = read_window(offset, 1);
    if (std::ranges::count(bytes, std::byte{0}) != std::ssize(bytes)) return false;
    offset += bytes.size();
  }
  return true;
}

SourcePtr make_keyframe_source(SourcePtr file, std::uint64_t first, std::uint64_t end) {
  return std::make_shared<KeyframeSource>(std::move(file), first, end);
}

}  // namespace mka
