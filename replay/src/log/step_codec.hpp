#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/internal/byte_cursor.hpp>
#include <mka/replay/recording.hpp>
#include <span>
#include <vector>

#include "log/window_codec.hpp"

namespace mka {

/// Identifies an optional section at the end of a result. Files store these numbers. Tags 1 and 2
/// are the `ChangeCoverage` of the column changes, which have no length.
enum class SectionTag : std::uint8_t { change_log = 3, calls = 4 };

/// Appends a section with `tag` and `contents` to the result in `out`, which must have details.
void append_section(Bytes& out, SectionTag tag, ByteSpan contents);

/// Encodes and decodes the payloads of a step's two frames. Files number only non-local columns, so
/// schemas that differ only in local columns are interchangeable.
class StepCodec {
 public:
  /// Decodes version `format`. Only the current version can be encoded.
  explicit StepCodec(const Schema& schema, std::uint32_t format = recording_format_version);

  std::uint32_t get_format_version() const { return format_; }

  /// Throws `ErrorKind::usage` if `commands` are too many or one is malformed.
  void require_recordable(std::span<const Command> commands) const;
  void write_commands(Bytes& out, std::span<const Command> commands) const;
  /// Omits `step_digest.change_log`, whose compression depends on the earlier frames.
  void write_result(Bytes& out, std::span<const Outcome> outcomes, std::uint64_t fingerprint,
                    const StepDigest& step_digest) const;

  /// Resets `step` to an incomplete step with the commands in `payload`.
  void read_commands(ByteSpan payload, RecordedStep& step) const;
  /// A change log refers to those of earlier steps, so pass each result since the last keyframe or
  /// multiple of `window_reset_interval`.
  void read_result(ByteSpan payload, RecordedStep& step);

 private:
  struct Column {
    ColumnRef column_ref;
    std::size_t width = 0;
  };

  void write_details(Bytes& out, const StepDigest& step_digest) const;
  void write_changes(Bytes& out, const ColumnChanges& changes) const;
  void read_changes(ByteCursor& in, StepDigest& step_digest) const;
  void read_details(ByteCursor& in, StepDigest& step_digest) const;
  void read_sections(ByteCursor& in, StepDigest& step_digest);

  std::uint32_t format_;
  std::vector<RecordInfo> commands_;
  std::size_t table_count_ = 0;
  std::vector<Column> columns_;
  WindowDecoder change_log_decoder_;
};

/// Returns the bytes that `column`, whose cells have `width` bytes, adds to the result of
/// `step_digest`, apart from its column changes. Each varint is counted as one byte.
std::size_t count_diagnostic_bytes(const StepDigest& step_digest, const StepDigest::Column& column,
                                   std::size_t width);

/// These functions read only the first field of a `commands` or `result` payload.
std::size_t count_commands(ByteSpan commands);
std::uint64_t read_fingerprint(ByteSpan result);

}  // namespace mka
