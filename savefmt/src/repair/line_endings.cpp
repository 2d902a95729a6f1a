#include <algorithm>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/line_endings.hpp>

#include "container/frame.hpp"

namespace mka {
namespace {

using namespace container;

constexpr std::byte cr{'\r'};
constexpr std::byte lf{'\n'};
constexpr std::size_t magic_cr_offset = 6;  // Both kinds of file have a CRLF at this offset.

/// Returns `source` without the CR before each LF. Unless `is_certain`, returns `std::nullopt` if
/// an LF has no CR or there are fewer than `min_stripped_count` LFs.
std::optional<Bytes> strip_carriage_returns(const ByteSource& source, bool is_certain) {
  constexpr std::uint64_t window_bytes = 1 << 16;
  constexpr std::size_t min_stripped_count = 3;
  Bytes bytes;
  Bytes buffer;
  std::size_t stripped_count = 0;
  for (std::uint64_t offset = 0; offset < source.size(); offset += window_bytes) {
    const auto count = static_cast<std::size_t>(std::min(window_bytes, source.size() - offset));
    for (ByteSpan rest = source.read(offset, count, buffer); !rest.empty();) {
      const ByteSpan line = rest.first(std::min(as_string_view(rest).find('\n'), rest.size()));
      bytes.insert(bytes.end(), line.begin(), line.end());
      if (line.size() == rest.size()) break;
      if (!bytes.empty() && bytes.back() == cr) {
        bytes.pop_back();
        ++stripped_count;
      } else if (!is_certain) {
        return std::nullopt;
      }
      bytes.push_back(lf);
      rest = rest.subspan(line.size() + 1);
    }
  }
  if (!is_certain && stripped_count < min_stripped_count) return std::nullopt;
  return bytes;
}

/// Reinserts the original CRs that stripping removed from a save's frames. The distance to the next
/// marker determines how many a frame lacks. A backtracking search then inserts them before LFs
/// until the checksum matches.
class FrameRepairer {
 public:
  explicit FrameRepairer(ByteSpan bytes)
      : bytes_(bytes), hash_budget_((std::uint64_t{1} << 30) + 16 * std::uint64_t{bytes.size()}) {}

  Bytes repair_frames() {
    Bytes out;
    for (std::size_t offset = 0; offset < bytes_.size();) {
      const std::size_t end =
          std::min(as_string_view(bytes_).find(frame_marker, offset + 1), bytes_.size());
      // The trailer follows the last frame.
      const std::size_t trailer_size =
          end == bytes_.size() ? std::min(trailer_bytes, end - offset) : 0;
      const ByteSpan frame_bytes = bytes_.subspan(offset, end - offset - trailer_size);
      Bytes frame(frame_bytes.begin(), frame_bytes.end());
      const auto header = peek_frame(frame);
      if (header && header->get_frame_size() > frame.size() &&
          header->get_frame_size() - frame.size() <= max_missing_count) {
        insert_carriage_returns(frame, 0,
                                static_cast<std::size_t>(header->get_frame_size() - frame.size()));
      }
      out.insert(out.end(), frame.begin(), frame.end());
      out.insert(out.end(), bytes_.data() + end - trailer_size, bytes_.data() + end);
      offset = end;
    }
    return out;
  }

 private:
  static constexpr std::size_t max_missing_count = 2;

  bool insert_carriage_returns(Bytes& frame, std::size_t start, std::size_t missing_count) {
    if (missing_count == 0) return check_frame(frame).has_value();
    for (std::size_t position = start; position < frame.size() && hash_budget_ >= frame.size();
         ++position) {
      if (frame[position] != lf) continue;
      hash_budget_ -= frame.size();
      const auto offset = static_cast<std::ptrdiff_t>(position);
      frame.insert(frame.begin() + offset, cr);
      if (insert_carriage_returns(frame, position + 2, missing_count - 1)) return true;
      frame.erase(frame.begin() + offset);
    }
    return false;
  }

  ByteSpan bytes_;
  std::uint64_t hash_budget_;
};

/// Returns whether the trailer's index offset still points to a frame, which shows that no byte was
/// inserted before it.
bool has_valid_index_offset(const ByteSource& source) {
  const auto index = read_trailer(source, source.size() - trailer_bytes);
  Bytes buffer;
  return index && *index < source.size() && source.size() - *index >= frame_header_bytes &&
         peek_frame(source.read(*index, frame_header_bytes, buffer));
}

}  // namespace

CheckResult add_crlf_diagnosis(CheckResult result) {
  if (result.status == CheckStatus::too_new) return result;
  const std::string cause = "it was copied as text, which turned each LF into CRLF";
  if (result.status == CheckStatus::ok) {
    result.cause = cause;
    result.next_step = {"Salvage it, which undoes that and loses nothing", Advice::salvage};
  } else {
    result.cause = cause + "; with that undone, " + result.cause;
  }
  result.status = CheckStatus::damaged;
  return result;
}

SourcePtr undo_crlf(const ByteSource& source) {
  const FileKind kind = detect_file_kind(source);
  if (kind == FileKind::unknown || source.size() < header_bytes) return nullptr;
  Bytes buffer;
  const std::string_view line_ending = as_string_view(source.read(magic_cr_offset, 3, buffer));
  const bool is_every_lf_converted = line_ending == "\r\r\n";
  if (!is_every_lf_converted &&
      (!line_ending.starts_with("\r\n") || has_valid_index_offset(source)))
    return nullptr;
  auto bytes = strip_carriage_returns(source, is_every_lf_converted);
  if (!bytes) return nullptr;
  if (!is_every_lf_converted) {
    bytes->insert(bytes->begin() + magic_cr_offset, cr);
    if (kind == FileKind::save) bytes = FrameRepairer(*bytes).repair_frames();
  }
  return memory_source(std::move(*bytes), source.get_name());
}

}  // namespace mka
