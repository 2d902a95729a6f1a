#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/save/bytes.hpp>
#include <optional>

// A recording is a preamble followed by a chain of frames. See docs/replay-format.md.

namespace mka {

inline constexpr std::size_t preamble_bytes = 20;
inline constexpr std::size_t frame_header_bytes = 28;
inline constexpr std::size_t max_frame_bytes = std::size_t{1} << 28;
/// Keyframes are split into pieces of this size, so that they stream before their length is known.
inline constexpr std::size_t piece_bytes = std::size_t{1} << 18;
inline constexpr std::size_t piece_stride = frame_header_bytes + piece_bytes;
/// The maximum length of a chain of a full keyframe and its partial keyframes.
inline constexpr std::size_t max_keyframe_chain = 16;

struct RecordingFlags {
  bool is_new_game = false;
  bool is_salvaged = false;
  /// It is a later segment of another file, and starts with that segment's `replace` frame.
  bool is_detached = false;
  bool is_watched = false;
};

struct Preamble {
  std::uint32_t version = 0;
  RecordingFlags flags;
  std::uint32_t checksum = 0;
};

/// Returns the preamble of `source` if it is complete and matches its checksum.
std::optional<Preamble> read_preamble(const ByteSource& source);
Bytes encode_preamble(std::uint32_t version, RecordingFlags flags);

enum class FrameKind : std::uint8_t {
  commands = 1,
  result,
  piece,             ///< A keyframe piece other than the last.
  full_keyframe,     ///< The keyframe's last piece.
  partial_keyframe,  ///< The keyframe's last piece.
  end,
  rewind,            ///< The game continues from an earlier step's state.
  replace,           ///< The game continues from the next keyframe.
  successor,         ///< Follows `end`, and identifies the next recording of a series.
  skipped_keyframe,  ///< A keyframe was due. The payload says why the state could not be saved.
};

inline constexpr std::size_t successor_bytes = 16;
inline constexpr std::size_t max_skip_cause_bytes = 1'024;

/// The payload of a `rewind` or `replace` frame is that state's fingerprint.
inline constexpr std::size_t jump_payload_bytes = 8;
constexpr bool is_jump(FrameKind kind) {
  return kind == FrameKind::rewind || kind == FrameKind::replace;
}

constexpr bool is_keyframe_end(FrameKind kind) {
  return kind == FrameKind::full_keyframe || kind == FrameKind::partial_keyframe;
}
constexpr bool is_keyframe_piece(FrameKind kind) {
  return kind == FrameKind::piece || is_keyframe_end(kind);
}

struct Frame {
  std::uint64_t offset = 0;
  std::uint32_t format = 0;  ///< From the marker, so that it is known without the preamble.
  FrameKind kind = FrameKind::end;
  std::uint32_t length = 0;
  std::uint64_t step = 0;
  std::uint32_t link = 0;  ///< The `checksum` of the predecessor: see `LinkChain`.
  std::uint64_t payload_hash = 0;
  std::uint32_t checksum = 0;

  std::uint64_t get_end_offset() const { return offset + frame_header_bytes + length; }
  bool is_keyframe_end() const { return mka::is_keyframe_end(kind); }
  bool is_keyframe_piece() const { return mka::is_keyframe_piece(kind); }
};

/// Returns the encoded header and `payload`. Uses `format`, `kind`, `step` and `link` of `header`.
Bytes encode_frame(const Frame& header, ByteSpan payload);

/// Tracks the checksum that each frame must link to. In format 1 it is that of the previous frame.
/// Since format 2, step frames skip every keyframe but the start. A step can therefore be matched
/// to its predecessors even if a keyframe between them is lost, and is never mistaken for another
/// file's.
class LinkChain {
 public:
  LinkChain() = default;
  explicit LinkChain(const Preamble& preamble)
      : skips_keyframes_(preamble.version >= 2),
        last_checksum_(preamble.checksum),
        history_checksum_(preamble.checksum) {}

  std::uint32_t get_expected_link(FrameKind kind) const {
    return is_keyframe_piece(kind) ? last_checksum_ : history_checksum_;
  }
  void add_frame(FrameKind kind, std::uint32_t checksum) {
    last_checksum_ = checksum;
    if (kind == FrameKind::skipped_keyframe) return;
    if (!skips_keyframes_ || !has_start_keyframe_ || !is_keyframe_piece(kind))
      history_checksum_ = checksum;
    has_start_keyframe_ = has_start_keyframe_ || is_keyframe_end(kind);
  }
  /// Continues after a `replace` frame whose predecessors are not in the file.
  void resume_after(const Frame& replace_frame) {
    has_start_keyframe_ = true;
    add_frame(replace_frame.kind, replace_frame.checksum);
  }

 private:
  bool skips_keyframes_ = false;
  bool has_start_keyframe_ = false;
  std::uint32_t last_checksum_ = 0;
  std::uint32_t history_checksum_ = 0;
};

/// Buffers frames until `flush` is called or `piece_bytes` are pending.
class FrameWriter {
 public:
  FrameWriter(ByteSink& sink, RecordingFlags flags);

  /// Starts a frame, and returns the buffer to which the caller appends the payload before
  /// `end_frame`.
  Bytes& begin_frame();
  std::size_t get_payload_bytes() const {
    return buffer_.size() - frame_offset_ - frame_header_bytes;
  }
  ByteSpan get_payload() const { return ByteSpan(buffer_).last(get_payload_bytes()); }
  void end_frame(FrameKind kind, std::uint64_t step);
  void flush();

  std::uint64_t get_bytes_written() const { return flushed_bytes_ + buffer_.size(); }

 private:
  void begin_write();

  ByteSink* sink_;
  Bytes buffer_;
  std::size_t frame_offset_ = 0;
  std::uint64_t flushed_bytes_ = 0;
  LinkChain links_;
  /// Set while a frame is open or being written. It stays set after a failure, which blocks later
  /// writes.
  bool is_write_pending_ = false;
};

class FrameReader {
 public:
  explicit FrameReader(SourcePtr source);

  /// Returns the frame at `offset` if its header matches its checksum.
  std::optional<Frame> read_frame(std::uint64_t offset);
  /// Returns the first frame with a valid header at or after `offset`.
  std::optional<Frame> find_frame(std::uint64_t offset);
  /// Returns the next frame with a valid header. It overlaps `frame` if that was truncated and more
  /// data was appended.
  std::optional<Frame> find_next_frame(const Frame& frame);
  /// Returns the `end` frame, if nothing but a `successor` frame follows it.
  std::optional<Frame> find_end_frame();
  /// Returns the `successor` frame, if the file ends with one.
  std::optional<Frame> find_successor_frame();
  /// Returns the payload of `frame` if it is complete and matches its hash. Valid until the next
  /// call.
  std::optional<ByteSpan> read_payload(const Frame& frame);
  bool is_zero_filled_from(std::uint64_t offset);

 private:
  std::optional<Frame> find_frame_before(std::uint64_t end, FrameKind kind, std::size_t length);
  ByteSpan read_window(std::uint64_t offset, std::size_t min_bytes);

  SourcePtr source_;
  Bytes buffer_;
  ByteSpan window_;
  std::uint64_t window_offset_ = 0;
};

/// Returns the save in the payloads of the frames in the byte range [`first`, `end`) of `file`.
SourcePtr make_keyframe_source(SourcePtr file, std::uint64_t first, std::uint64_t end);

}  // namespace mka
