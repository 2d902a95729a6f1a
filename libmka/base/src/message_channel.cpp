#include <algorithm>
#include <cassert>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <format>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/message_channel.hpp>
#include <mutex>
#include <utility>

namespace mka::detail {
namespace {

constexpr std::size_t frame_header_bytes = 4;
/// A peer that is this far ahead blocks until the receiver catches up.
constexpr std::size_t max_queued_messages = 1'024;
constexpr std::chrono::milliseconds timeout_resolution{250};
constexpr std::chrono::seconds reader_exit_timeout{2};

}  // namespace

// The buffer grows with what arrives, so a wrong `count` allocates nothing.
bool read_exactly(Channel& channel, std::uint64_t count, Bytes& bytes) {
  while (count > 0) {
    const auto piece_size = static_cast<std::size_t>(std::min<std::uint64_t>(count, 65'536));
    const std::size_t read_count = channel.read({append_zeros(bytes, piece_size), piece_size});
    bytes.resize(bytes.size() - piece_size + read_count);
    if (read_count == 0) return false;
    count -= read_count;
  }
  return true;
}

void write_message(Channel& channel, ByteSpan message) {
  assert(message.size() <= UINT32_MAX);
  // One write, so that the small frames of two threads don't interleave in a pipe.
  Bytes frame(frame_header_bytes + message.size());
  std::ranges::copy(message,
                    store_little_endian(frame.data(), static_cast<std::uint32_t>(message.size())));
  channel.write(frame);
}

std::optional<Bytes> read_message(Channel& channel) {
  Bytes bytes;
  if (!read_exactly(channel, frame_header_bytes, bytes)) return std::nullopt;
  const auto size = load_little_endian<std::uint32_t>(bytes.data());
  bytes.clear();
  if (size <= max_message_bytes)
    return read_exactly(channel, size, bytes) ? std::optional(std::move(bytes)) : std::nullopt;
  throw Error(ErrorKind::damaged,
              std::format("a message has {} bytes, and the limit is {}", size, max_message_bytes),
              "Check that no other code writes to the pipe between the two processes");
}

struct MessageChannel::State {
  std::shared_ptr<Channel> channel;
  std::mutex send_mutex;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Bytes> queue;
  std::uint64_t frame_count = 0;
  std::exception_ptr failure;
  bool has_ended = false;
  bool is_closing = false;

  void send(ByteSpan message) {
    const std::scoped_lock lock(send_mutex);
    write_message(*channel, message);
  }

  void read_frames(const ReaderCallbacks& callbacks) {
    if (callbacks.read_handshake && !callbacks.read_handshake(*channel)) return;
    while (std::optional<Bytes> message = read_message(*channel)) {
      const bool is_keep_alive = message->empty();
      if (!is_keep_alive && callbacks.get_trailer_size &&
          !read_exactly(*channel, callbacks.get_trailer_size(*message), *message)) {
        return;
      }
      const auto response =
          !is_keep_alive && callbacks.respond ? callbacks.respond(*message) : std::nullopt;
      if (response) send(*response);
      std::unique_lock lock(mutex);
      changed.wait(lock, [this] { return queue.size() < max_queued_messages || is_closing; });
      if (is_closing) return;
      if (!response && !is_keep_alive) queue.push_back(std::move(*message));
      ++frame_count;
      changed.notify_all();
    }
  }

  void run_reader(const ReaderCallbacks& callbacks) {
    std::exception_ptr thrown;
    try {
      read_frames(callbacks);
      if (callbacks.on_end) callbacks.on_end();
    } catch (...) {
      thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    failure = std::exchange(thrown, nullptr);
    has_ended = true;
    changed.notify_all();
  }
};

MessageChannel::MessageChannel(std::shared_ptr<Channel> channel, ReaderCallbacks callbacks)
    : state_(std::make_shared<State>()) {
  state_->channel = std::move(channel);
  reader_ = std::thread(&State::run_reader, state_, std::move(callbacks));
}

MessageChannel::~MessageChannel() {
  stop({});
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_all();
  const bool has_ended =
      state_->changed.wait_for(lock, reader_exit_timeout, [this] { return state_->has_ended; });
  lock.unlock();
  // A daemon that the peer started may still hold the pipe open.
  has_ended ? reader_.join() : reader_.detach();
}

void MessageChannel::send(ByteSpan message) { state_->send(message); }

// The idle time is the sum of short waits that expired, and not a difference of clock readings. So
// the time for which this process was suspended doesn't count towards `timeout`.
std::optional<Bytes> MessageChannel::receive(std::optional<std::chrono::milliseconds> timeout) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  for (std::chrono::milliseconds idle_time{0}; state.queue.empty() && !state.has_ended;) {
    if (timeout && idle_time >= *timeout) {
      lock.unlock();
      has_timed_out_ = true;
      stop({});
      return std::nullopt;
    }
    const std::uint64_t previous_count = state.frame_count;
    const bool is_active = state.changed.wait_for(lock, timeout_resolution, [&] {
      return state.frame_count != previous_count || state.has_ended;
    });
    idle_time = is_active ? std::chrono::milliseconds(0) : idle_time + timeout_resolution;
  }
  if (state.queue.empty() && state.failure) std::rethrow_exception(state.failure);
  if (state.queue.empty()) return std::nullopt;
  std::optional<Bytes> message = std::move(state.queue.front());
  state.queue.pop_front();
  state.changed.notify_all();
  return message;
}

std::optional<ExitStatus> MessageChannel::stop(std::chrono::milliseconds grace) {
  return state_->channel->stop(grace);
}

void append_string(Bytes& out, std::string_view text) {
  append_varint(out, text.size());
  std::ranges::copy(std::as_bytes(std::span(text)), append_zeros(out, text.size()));
}

std::string read_string(ByteCursor& in) {
  const ByteSpan bytes = in.read_bytes(in.read_index(in.get_remaining_size()));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Bytes encode_error(const Error& error) {
  Bytes out{static_cast<std::byte>(error.kind()), static_cast<std::byte>(error.advice())};
  append_string(out, error.cause());
  append_string(out, error.next_step());
  append_string(out, error.file());
  return out;
}

Error decode_error(ByteSpan bytes) {
  ByteCursor in(bytes, "the process failed, and its error is malformed");
  const auto kind = static_cast<ErrorKind>(in.read_value<std::uint8_t>());
  const auto advice = static_cast<Advice>(in.read_value<std::uint8_t>());
  in.require(is_enumerator(kind) && is_enumerator(advice));
  std::string cause = read_string(in);
  NextStep next(read_string(in), advice);
  return {kind, std::move(cause), std::move(next), read_string(in)};
}

}  // namespace mka::detail
