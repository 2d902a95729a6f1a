#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mka/internal/message_channel.hpp>
#include <optional>

#include "worker/wire.hpp"

namespace mka::diff {

/// A channel that carries the messages of protocol.fbs.
class WorkerChannel : private detail::MessageChannel {
 public:
  /// The reader thread responds to `Fetch` from `file`, if that is not null, since two workers may
  /// request the recording at once. It calls `on_end` at the end of `channel`.
  WorkerChannel(std::shared_ptr<detail::Channel> channel, SourcePtr file,
                std::function<void()> on_end = {});

  void send(const Message& message);
  /// Sends `bytes` as `Data` messages of at most `max_data_bytes` each.
  void send_data(ByteSpan bytes);
  /// Like `MessageChannel::receive`, but also throws if the message is malformed.
  std::optional<Message> receive(std::optional<std::chrono::milliseconds> timeout = {});
  using MessageChannel::has_timed_out;
  using MessageChannel::stop;
};

/// Appends to `bytes` the `Data` messages that `next` returns, and returns their `End`.
wire::EndT receive_data(const std::function<Message()>& next, Bytes& bytes);

}  // namespace mka::diff
