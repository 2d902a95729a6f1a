#include "container/frame.hpp"

#include <algorithm>
#include <mka/detail/save/file_kind.hpp>
#include <mka/detail/state/digest.hpp>

namespace mka::container {
namespace {

constexpr std::size_t checksum_input_offset = 12;  // The marker and the checksum come first.
constexpr std::string_view trailer_marker = "MKS\xF7";

/// Returns a header or trailer: `marker` and `number` in 12 bytes, and then their checksum.
template <class Number>
Bytes make_checksummed_field(std::string_view marker, Number number) {
  static_assert(header_bytes == trailer_bytes);
  Bytes bytes(header_bytes);
  store_little_endian(std::ranges::copy(as_byte_span(marker), bytes.data()).out, number);
  store_little_endian(bytes.data() + 12,
                      static_cast<std::uint32_t>(hash_bytes(ByteSpan(bytes).first(12))));
  return bytes;
}

/// Returns the number at `offset + field`, if `make(number)` reproduces the 16 bytes at `offset`.
template <class Number>
std::optional<Number> read_checksummed_field(const ByteSource& source, std::uint64_t offset,
                                             std::size_t field, Bytes (*make)(Number)) {
  if (offset > source.size() || source.size() - offset < header_bytes) return std::nullopt;
  Bytes buffer;
  const ByteSpan bytes = source.read(offset, header_bytes, buffer);
  const auto number = codec::load_little_endian<Number>(bytes.data() + field);
  return std::ranges::equal(bytes, make(number)) ? std::optional(number) : std::nullopt;
}

}  // namespace

std::uint64_t compute_frame_checksum(ByteSpan frame) {
  return hash_bytes(frame.subspan(checksum_input_offset));
}

std::uint64_t append_frame(const FrameHeader& header, ByteSpan payload, Bytes& out) {
  const std::size_t start = out.size();
  out.resize(start + frame_header_bytes);
  out.insert(out.end(), payload.begin(), payload.end());
  std::byte* const checksum_field =
      std::ranges::copy(as_byte_span(frame_marker), out.data() + start).out;
  std::byte* cursor = out.data() + start + checksum_input_offset;
  cursor = store_little_endian(cursor, static_cast<std::uint8_t>(header.kind));
  cursor = store_little_endian(cursor, static_cast<std::uint8_t>(header.method));
  cursor = store_little_endian(cursor, static_cast<std::uint16_t>(header.id.column.table));
  cursor = store_little_endian(cursor, static_cast<std::uint16_t>(header.id.column.column));
  cursor = store_little_endian(cursor, static_cast<std::uint16_t>(header.id.block));
  store_little_endian(cursor, static_cast<std::uint32_t>(payload.size()));
  const std::uint64_t checksum =
      compute_frame_checksum(ByteSpan(out).subspan(start)) ^ (std::uint64_t{header.tag} << 32);
  store_little_endian(checksum_field, checksum);
  return checksum;
}

std::optional<FrameHeader> peek_frame(ByteSpan bytes) {
  if (bytes.size() < frame_header_bytes) return std::nullopt;
  ByteCursor in(bytes);
  if (!std::ranges::equal(in.read_bytes(frame_marker.size()), as_byte_span(frame_marker)))
    return std::nullopt;
  FrameHeader header;
  header.checksum = in.read_value<std::uint64_t>();
  header.kind = static_cast<FrameKind>(in.read_value<std::uint8_t>());
  header.method = static_cast<codec::Method>(in.read_value<std::uint8_t>());
  header.id.column.table = in.read_value<std::uint16_t>();
  header.id.column.column = in.read_value<std::uint16_t>();
  header.id.block = in.read_value<std::uint16_t>();
  header.payload_bytes = in.read_value<std::uint32_t>();
  return header;
}

std::optional<FrameHeader> check_frame(ByteSpan frame) {
  auto header = peek_frame(frame);
  if (!header || header->get_frame_size() != frame.size()) return std::nullopt;
  const std::uint64_t difference = header->checksum ^ compute_frame_checksum(frame);
  header->tag = static_cast<Tag>(difference >> 32);
  return static_cast<std::uint32_t>(difference) == 0 ? header : std::nullopt;
}

Bytes make_header(std::uint32_t version) { return make_checksummed_field(save_magic, version); }

std::optional<std::uint32_t> read_header(const ByteSource& source) {
  return read_checksummed_field(source, 0, save_magic.size(), make_header);
}

Bytes make_trailer(std::uint64_t index_offset) {
  return make_checksummed_field(trailer_marker, index_offset);
}

std::optional<std::uint64_t> read_trailer(const ByteSource& source, std::uint64_t offset) {
  return read_checksummed_field(source, offset, trailer_marker.size(), make_trailer);
}

}  // namespace mka::container
