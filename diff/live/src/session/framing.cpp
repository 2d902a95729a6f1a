#include "session/framing.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <format>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/enumerators.hpp>

namespace mka::diff {
namespace {

/// Its last character is the protocol's version.
constexpr std::string_view live_handshake = "\x89MKLIVE\r\n1";
constexpr std::size_t header_checksum_bytes = 2;
constexpr std::size_t body_checksum_bytes = 8;

std::size_t get_number_size(LiveFrame::Kind kind) {
  if (kind == LiveFrame::Kind::check) return 8;
  return kind == LiveFrame::Kind::confirm ? 1 : 4;
}

std::uint16_t compute_header_checksum(LiveFrame::Kind kind, std::uint64_t number,
                                      std::uint64_t position) {
  std::array<std::byte, 17> bytes{static_cast<std::byte>(kind)};
  store_little_endian(store_little_endian(bytes.data() + 1, number), position);
  return static_cast<std::uint16_t>(hash_bytes(bytes));
}

/// Returns whether the message's 64-bit hashes are 8-byte aligned. The verifier checks only for 4.
bool has_aligned_hashes(const std::uint8_t* start) {
  const live::Message& message = *live::GetMessage(start);
  const live::Outline* manifest = nullptr;
  if (const auto* sync = message.body_as_Sync()) manifest = sync->outline();
  if (const auto* answer = message.body_as_Answer()) manifest = answer->outline();
  const auto* hashes = manifest != nullptr ? manifest->hashes() : nullptr;
  if (const auto* request = message.body_as_Want()) hashes = request->hashes();
  return hashes == nullptr || hashes->size() == 0 || (hashes->Data() - start) % 8 == 0;
}

live::BodyUnion unpack_live_message(ByteSpan bytes) {
  // FlatBuffers reads in place, so it needs aligned memory.
  const std::vector<std::uint8_t> aligned = to_wire_bytes(bytes);
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  require_valid_peer_data(
      !aligned.empty() && live::VerifyMessageBuffer(verifier) && has_aligned_hashes(aligned.data()),
      "a malformed message of {} bytes", bytes.size());
  live::MessageT message;
  live::GetMessage(aligned.data())->UnPackTo(&message);
  require_valid_peer_data(message.body.value != nullptr, "a message of an unknown kind ({})",
                          static_cast<int>(message.body.type));
  return std::move(message.body);
}

}  // namespace

void require_expected_frame(bool condition, const LiveFrame& frame) {
  require_valid_peer_data(
      condition,
      "a message that is unexpected in this protocol state (frame kind {}, message type {})",
      static_cast<int>(frame.kind), live::EnumNameBody(frame.body.type));
}

void throw_peer_data_error(std::string_view description) {
  throw Error(ErrorKind::damaged, std::format("it sent {}", description),
              "Connect again. If it recurs, check that the channel delivers each byte once and in "
              "order");
}

Bytes pack_live_message(live::BodyUnion body) {
  live::MessageT message;
  message.body = std::move(body);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(live::Message::Pack(builder, &message));
  const ByteSpan bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

Framing::Framing() {
  const ByteSpan handshake = std::as_bytes(std::span(live_handshake));
  pending_output_.assign(handshake.begin(), handshake.end());
  traffic_.join_bytes = handshake.size();
}

void Framing::count_traffic(LiveFrame::Kind kind, std::size_t bytes) {
  std::uint64_t& messages = is_joining_ ? traffic_.join_bytes : traffic_.repair_bytes;
  (kind == LiveFrame::Kind::message ? messages : traffic_.check_bytes) += bytes;
}

void Framing::send_header(LiveFrame::Kind kind, std::uint64_t number) {
  append_little_endian(pending_output_, 1, static_cast<std::uint64_t>(kind));
  append_little_endian(pending_output_, get_number_size(kind), number);
  append_little_endian(pending_output_, header_checksum_bytes,
                       compute_header_checksum(kind, number, frames_sent_++));
  count_traffic(kind, 1 + get_number_size(kind) + header_checksum_bytes);
}

void Framing::send_check(std::uint64_t fingerprint) {
  send_header(LiveFrame::Kind::check, fingerprint);
}

void Framing::send_confirm(std::uint64_t steps) {
  assert(steps <= max_confirmed_steps);
  send_header(LiveFrame::Kind::confirm, steps);
}

void Framing::send_message(ByteSpan packed) {
  send_header(LiveFrame::Kind::message, packed.size());
  pending_output_.insert(pending_output_.end(), packed.begin(), packed.end());
  append_little_endian(pending_output_, body_checksum_bytes, hash_bytes(packed));
  count_traffic(LiveFrame::Kind::message, packed.size() + body_checksum_bytes);
}

ByteSpan Framing::flush_output() {
  returned_output_.swap(pending_output_);
  pending_output_.clear();
  return returned_output_;
}

void Framing::add_input(ByteSpan bytes) {
  input_.erase(input_.begin(), input_.begin() + static_cast<std::ptrdiff_t>(read_offset_));
  read_offset_ = 0;
  input_.insert(input_.end(), bytes.begin(), bytes.end());
}

void Framing::discard_input() {
  input_ = Bytes();
  read_offset_ = 0;
}

bool Framing::read_handshake() {
  const std::string_view start(reinterpret_cast<const char*>(input_.data()),
                               std::min(input_.size(), live_handshake.size()));
  require_valid_peer_data(live_handshake.starts_with(start.substr(0, live_handshake.size() - 1)),
                          "bytes that are not the handshake of a live session");
  if (start.size() < live_handshake.size()) return false;
  if (start != live_handshake) {
    throw Error(ErrorKind::incompatible, "it uses a different version of the live protocol",
                "Give all players the same release");
  }
  read_offset_ = start.size();
  traffic_.join_bytes += start.size();
  has_handshake_ = true;
  return true;
}

std::optional<LiveFrame> Framing::read_frame() {
  if (!has_handshake_ && !read_handshake()) return std::nullopt;
  ByteCursor in(ByteSpan(input_).subspan(read_offset_));
  if (in.get_remaining_size() == 0) return std::nullopt;
  LiveFrame frame{static_cast<LiveFrame::Kind>(in.read_number(1))};
  require_valid_peer_data(is_enumerator(frame.kind), "a frame of an unknown kind ({})",
                          static_cast<int>(frame.kind));
  if (in.get_remaining_size() < get_number_size(frame.kind) + header_checksum_bytes)
    return std::nullopt;
  frame.number = in.read_number(get_number_size(frame.kind));
  require_valid_peer_data(in.read_number(header_checksum_bytes) ==
                              compute_header_checksum(frame.kind, frame.number, frames_read_),
                          "a frame that doesn't match its checksum (frame {})", frames_read_);
  if (frame.kind == LiveFrame::Kind::message) {
    require_valid_peer_data(frame.number <= max_message_bytes,
                            "a message of more than 32 MiB ({} bytes)", frame.number);
    if (in.get_remaining_size() < frame.number + body_checksum_bytes) return std::nullopt;
    const ByteSpan bytes = in.read_bytes(static_cast<std::size_t>(frame.number));
    require_valid_peer_data(in.read_number(body_checksum_bytes) == hash_bytes(bytes),
                            "a message that doesn't match its checksum (frame {})", frames_read_);
    frame.body = unpack_live_message(bytes);
  }
  const std::size_t size = input_.size() - read_offset_ - in.get_remaining_size();
  count_traffic(frame.kind, size);
  read_offset_ += size;
  ++frames_read_;
  return frame;
}

}  // namespace mka::diff
