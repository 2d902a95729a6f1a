#include "log/transfer_repair.hpp"

#include <algorithm>
#include <cstring>
#include <format>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/internal/line_endings.hpp>
#include <utility>

#include "log/frame.hpp"

namespace mka {
namespace {

struct EmbeddedRecording {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  std::uint64_t data_end = 0;  ///< Excludes a truncated payload and padding.
};

bool are_ranges_equal(const ByteSource& file, std::uint64_t offset_a, std::uint64_t offset_b,
                      std::uint64_t size) {
  constexpr std::uint64_t window_bytes = 1 << 16;
  Bytes buffer_a;
  Bytes buffer_b;
  for (std::uint64_t offset = 0; offset < size; offset += window_bytes) {
    const auto count = static_cast<std::size_t>(std::min(window_bytes, size - offset));
    if (std::memcmp(file.read(offset_a + offset, count, buffer_a).data(),
                    file.read(offset_b + offset, count, buffer_b).data(), count) != 0) {
      return false;
    }
  }
  return true;
}

std::vector<EmbeddedRecording> find_embedded_recordings(const SourcePtr& file) {
  FrameReader frames(file);
  std::vector<EmbeddedRecording> copies;
  std::optional<Frame> last;
  const auto close_recording = [&](std::uint64_t end) {
    if (!last) return;
    const bool is_intact = last->get_end_offset() <= end && frames.read_payload(*last);
    copies.back().end = end;
    copies.back().data_end =
        is_intact ? last->get_end_offset() : std::min(last->offset + frame_header_bytes, end);
  };
  for (auto frame = frames.find_frame(0); frame; frame = frames.find_next_frame(*frame)) {
    // A truncated header can be valid if the next recording starts with exactly its missing bytes.
    const std::uint64_t min_start_offset = last ? last->offset + 1 : 0;
    const bool starts_recording =
        frame->is_keyframe_piece() && frame->offset >= min_start_offset + preamble_bytes &&
        read_preamble(*make_slice_source(file, frame->offset - preamble_bytes, preamble_bytes));
    if (starts_recording) close_recording(frame->offset - preamble_bytes);
    if (starts_recording || !last)
      copies.push_back({starts_recording ? frame->offset - preamble_bytes : 0});
    if (copies.size() > max_recovered_files) {
      throw Error(ErrorKind::damaged,
                  std::format("the file contains more than {} recordings", max_recovered_files),
                  "Unpack or split it first", file->get_name());
    }
    last = frame;
  }
  close_recording(file->size());
  return copies;
}

std::uint64_t count_intact_frame_bytes(const SourcePtr& file) {
  FrameReader frames(file);
  std::uint64_t bytes = 0;
  for (auto frame = frames.find_frame(0); frame;) {
    const auto next = frames.find_next_frame(*frame);
    if ((!next || next->offset >= frame->get_end_offset()) && frames.read_payload(*frame)) {
      bytes += frame->get_end_offset() - frame->offset;
    }
    frame = next;
  }
  return bytes;
}

/// Some converters skip an LF that already follows a CR, so reversing the conversion also removes
/// that original CR. Every keyframe starts with such a pair. For a frame that is up to
/// `max_missing_bytes` short, this searches by backtracking for the LFs before which to insert a CR
/// so that the payload hash matches. `hash_budget_bytes_` bounds the search.
class CarriageReturnRestorer {
 public:
  explicit CarriageReturnRestorer(const SourcePtr& file)
      : file_(file), hash_budget_bytes_((std::uint64_t{1} << 30) + 16 * file->size()) {}

  SourcePtr restore_file() {
    FrameReader frames(file_);
    Bytes out;
    Bytes buffer;
    std::uint64_t read_offset = 0;
    const auto read_until = [&](std::uint64_t end) {
      const ByteSpan bytes =
          file_->read(read_offset, static_cast<std::size_t>(end - read_offset), buffer);
      read_offset = end;
      return Bytes(bytes.begin(), bytes.end());
    };
    const auto append_output = [&](const Bytes& bytes) {
      out.insert(out.end(), bytes.begin(), bytes.end());
    };
    for (auto frame = frames.find_frame(0); frame;) {
      const auto next = frames.find_next_frame(*frame);
      const std::uint64_t end = next ? next->offset : file_->size();
      if (end < frame->get_end_offset() && frame->get_end_offset() - end <= max_missing_bytes) {
        append_output(read_until(frame->offset + frame_header_bytes));
        Bytes payload = read_until(end);
        restore_payload(payload, 0, *frame);
        append_output(payload);
      }
      frame = next;
    }
    if (read_offset == 0) return file_;
    append_output(read_until(file_->size()));
    return memory_source(std::move(out), file_->get_name());
  }

 private:
  static constexpr std::uint64_t max_missing_bytes = 3;

  bool restore_payload(Bytes& payload, std::size_t from, const Frame& frame) {
    if (payload.size() == frame.length) return hash_bytes(payload) == frame.payload_hash;
    for (std::size_t index = from; index < payload.size() && hash_budget_bytes_ >= payload.size();
         ++index) {
      if (payload[index] != std::byte{'\n'}) continue;
      hash_budget_bytes_ -= payload.size();
      const auto offset = static_cast<std::ptrdiff_t>(index);
      payload.insert(payload.begin() + offset, std::byte{'\r'});
      if (restore_payload(payload, index + 2, frame)) return true;
      payload.erase(payload.begin() + offset);
    }
    return false;
  }

  SourcePtr file_;
  std::uint64_t hash_budget_bytes_;
};

}  // namespace

std::vector<SourcePtr> split_into_recordings(const SourcePtr& file) {
  std::vector<EmbeddedRecording> copies = find_embedded_recordings(file);
  if (copies.empty()) return {file};
  for (auto iterator = copies.begin(); iterator != copies.end();) {
    const EmbeddedRecording& copy = *iterator;
    const std::uint64_t size = copy.data_end - copy.first;
    const bool is_duplicate = std::ranges::any_of(copies, [&](const EmbeddedRecording& other) {
      return &other != &copy && other.data_end - other.first >= size &&
             are_ranges_equal(*file, copy.first, other.first, size);
    });
    iterator = is_duplicate ? copies.erase(iterator) : iterator + 1;
  }
  std::vector<SourcePtr> recordings;
  recordings.reserve(copies.size());
  for (const EmbeddedRecording& copy : copies) {
    recordings.push_back(make_slice_source(file, copy.first, copy.end - copy.first));
  }
  return recordings;
}

SourcePtr restore_line_endings(const SourcePtr& file) {
  const SourcePtr stripped = undo_crlf(*file);
  if (!stripped) return nullptr;
  // A small file can have a CR before each of its few LFs by chance.
  const SourcePtr restored = CarriageReturnRestorer(stripped).restore_file();
  return count_intact_frame_bytes(restored) > count_intact_frame_bytes(file) ? restored : nullptr;
}

}  // namespace mka
