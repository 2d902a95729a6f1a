#include "worker/worker_channel.hpp"

#include <algorithm>
#include <cstdint>
#include <mka/internal/game_code.hpp>
#include <string_view>
#include <utility>

namespace mka::diff {
namespace {

/// Its last character is the protocol's version.
constexpr std::string_view worker_handshake = "\x89MKSIDE\r\n2";
constexpr flatbuffers::uoffset_t max_depth = 8;
constexpr flatbuffers::uoffset_t max_tables = 1U << 18;
/// The frame's header is the buffer's size prefix, so it counts for the alignment of the fields.
constexpr std::size_t size_prefix_bytes = sizeof(flatbuffers::uoffset_t);

bool read_handshake(detail::Channel& channel) {
  // Read byte by byte, so that a short banner is rejected immediately.
  for (Bytes received; received.size() < worker_handshake.size();) {
    if (!detail::read_exactly(channel, 1, received)) return false;
    if (static_cast<char>(received.back()) == worker_handshake[received.size() - 1]) continue;
    if (received.size() == worker_handshake.size()) {
      throw Error(ErrorKind::incompatible,
                  "the worker and its caller use different protocol versions",
                  "Build both from the same release of MKA");
    }
    throw Error(ErrorKind::usage, "what came through the pipe is not from an mka program",
                "The command must start an mka, and print nothing of its own to standard output");
  }
  return true;
}

Bytes encode_message(const Message& message) {
  flatbuffers::FlatBufferBuilder builder;
  builder.FinishSizePrefixed(wire::Message::Pack(builder, &message.root));
  const auto* buffer = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  return {buffer + size_prefix_bytes, buffer + builder.GetSize()};
}

Message decode_message(ByteSpan bytes) {
  Bytes buffer(size_prefix_bytes + bytes.size());
  std::ranges::copy(bytes,
                    store_little_endian(buffer.data(), static_cast<std::uint32_t>(bytes.size())));
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(buffer.data()),
                                 buffer.size(), max_depth, max_tables);
  if (!wire::VerifySizePrefixedMessageBuffer(verifier)) throw_protocol_error("is malformed");
  Message message;
  wire::GetSizePrefixedMessage(buffer.data())->UnPackTo(&message.root);
  if (message.root.body.value == nullptr) throw_protocol_error("has an unknown type");
  return message;
}

/// Verifies and reads only the type field of the root table, so that other messages are decoded
/// once. Returns false for a malformed message, which `decode_message` rejects later.
bool is_fetch_message(ByteSpan bytes) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(data, bytes.size());
  const std::size_t root_offset = verifier.VerifyOffset(0);
  if (root_offset == 0) return false;
  const auto* root = reinterpret_cast<const flatbuffers::Table*>(data + root_offset);
  return root->VerifyTableStart(verifier) &&
         root->VerifyField<std::uint8_t>(verifier, wire::Message::VT_BODY_TYPE, 1) &&
         flatbuffers::GetRoot<wire::Message>(data)->body_type() == wire::Body::Fetch;
}

std::optional<Bytes> respond_to_fetch(const SourcePtr& file, ByteSpan bytes) {
  if (file == nullptr || !is_fetch_message(bytes)) return std::nullopt;
  const Message message = decode_message(bytes);
  const auto& fetch = message.expect<wire::FetchT>();
  Bytes buffer;
  return encode_message(make_data_message(
      file->read(fetch.offset, require_index(fetch.size, max_data_bytes + 1), buffer)));
}

/// The handshake must precede the reader thread's first response.
std::shared_ptr<detail::Channel> write_handshake(std::shared_ptr<detail::Channel> channel) {
  channel->write(std::as_bytes(std::span(worker_handshake)));
  return channel;
}

}  // namespace

WorkerChannel::WorkerChannel(std::shared_ptr<detail::Channel> channel, SourcePtr file,
                             std::function<void()> on_end)
    : MessageChannel(write_handshake(std::move(channel)),
                     {.read_handshake = read_handshake,
                      .respond = std::bind_front(respond_to_fetch, std::move(file)),
                      .on_end = std::move(on_end)}) {}

void WorkerChannel::send(const Message& message) { MessageChannel::send(encode_message(message)); }

void WorkerChannel::send_data(ByteSpan bytes) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += max_data_bytes) {
    send(make_data_message(bytes.subspan(offset, std::min(max_data_bytes, bytes.size() - offset))));
  }
}

wire::EndT receive_data(const std::function<Message()>& next, Bytes& bytes) {
  while (true) {
    const Message message = next();
    if (const auto* end = message.as<wire::EndT>()) return *end;
    bytes.append_range(get_message_data(message));
  }
}

std::optional<Message> WorkerChannel::receive(std::optional<std::chrono::milliseconds> timeout) {
  // A worker fetches ranges of the recording in the middle of a game's step.
  const detail::GameCode scope(false);
  return MessageChannel::receive(timeout).transform(decode_message);
}

}  // namespace mka::diff
