#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/error.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/process.hpp>
#include <mka/save/bytes.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

// Messages between a process and its workers: replay workers, compared programs and corpus workers.
// A frame is the size of a message, as 4 little-endian bytes, and then the message. An empty
// message is a keep-alive, which only restarts the receiver's timeout.

namespace mka::detail {

inline constexpr std::size_t max_message_bytes = std::size_t{256} << 20;

// These three need no thread, for a worker that uses no timeout.

/// Appends `count` unframed bytes to `bytes`. Returns false if `channel` ends first.
bool read_exactly(Channel& channel, std::uint64_t count, Bytes& bytes);
void write_message(Channel& channel, ByteSpan message);
/// Returns nothing if `channel` ends before the frame is complete. Throws a `damaged` error if the
/// frame's size exceeds `max_message_bytes`.
std::optional<Bytes> read_message(Channel& channel);

/// Optional functions that the reader thread of a `MessageChannel` calls.
struct ReaderCallbacks {
  /// Consumes the bytes before the first frame. Returns false if the channel ends first.
  std::function<bool(Channel& channel)> read_handshake = {};
  /// Returns how many unframed bytes follow `message`. They are appended to it, and have no limit.
  std::function<std::uint64_t(ByteSpan message)> get_trailer_size = {};
  /// If it returns a response, that is sent at once, and `receive` never returns `message`.
  std::function<std::optional<Bytes>(ByteSpan message)> respond = {};
  std::function<void()> on_end = {};
};

/// Receives messages with a timeout. A thread reads them into a bounded queue, because Windows
/// cannot wait on a pipe with a timeout.
class MessageChannel {
 public:
  explicit MessageChannel(std::shared_ptr<Channel> channel, ReaderCallbacks callbacks = {});
  /// Stops the peer.
  ~MessageChannel();
  MessageChannel(const MessageChannel&) = delete;
  MessageChannel& operator=(const MessageChannel&) = delete;

  /// Sends `message` as one frame. Thread-safe.
  void send(ByteSpan message);
  void send_keep_alive() { send({}); }

  /// Returns the next message, or nothing at the end of the channel. If no frame arrives for
  /// `timeout`, it stops the peer and returns nothing. Rethrows a failure of the reader thread
  /// after the messages that preceded it.
  std::optional<Bytes> receive(std::optional<std::chrono::milliseconds> timeout = {});
  bool has_timed_out() const { return has_timed_out_; }

  /// See `Channel::stop`.
  std::optional<ExitStatus> stop(std::chrono::milliseconds grace);

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::thread reader_;
  bool has_timed_out_ = false;
};

/// Appends the size of `text` as a varint, and then its bytes.
void append_string(Bytes& out, std::string_view text);
std::string read_string(ByteCursor& in);

/// Encodes the kind, cause, next step, advice and file of `error`.
Bytes encode_error(const Error& error);
/// Throws a `damaged` error if `bytes` is not a result of `encode_error`.
Error decode_error(ByteSpan bytes);

}  // namespace mka::detail
