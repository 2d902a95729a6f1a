#pragma once

#include <live_generated.h>

#include <cstddef>
#include <cstdint>
#include <format>
#include <mka/diff/live.hpp>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace mka::diff {

/// Throws `ErrorKind::damaged`. `description` completes the sentence "it sent ...".
[[noreturn]] void throw_peer_data_error(std::string_view description);

template <class... Args>
void require_valid_peer_data(bool condition, std::format_string<const Args&...> description,
                             const Args&... args) {
  if (!condition) throw_peer_data_error(std::format(description, args...));
}

inline ByteSpan as_byte_span(const std::vector<std::uint8_t>& bytes) {
  return std::as_bytes(std::span(bytes));
}
inline std::vector<std::uint8_t> to_wire_bytes(ByteSpan bytes) {
  const auto* const first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  return {first, first + bytes.size()};
}

Bytes pack_live_message(live::BodyUnion body);

struct LiveFrame {
  enum class Kind : std::uint8_t {
    check = 1,  ///< From a guest: the fingerprint of its next step.
    confirm,    ///< From the host: all peers agree on this many more steps.
    message,
  };

  Kind kind = Kind::check;
  std::uint64_t number = 0;
  live::BodyUnion body = {};
};

/// Throws a peer data error that names the type of `frame`, unless `condition` is true.
void require_expected_frame(bool condition, const LiveFrame& frame);

/// Encodes the outgoing frames of a link, and decodes the incoming ones.
///
/// A frame starts with its kind, a number and a 16-bit checksum. The checksum also covers the
/// frame's sequence number, which detects a lost or repeated frame. A message's number is its size,
/// and its bytes and their hash follow.
class Framing {
 public:
  static constexpr std::size_t max_message_bytes = std::size_t{32} << 20;
  static constexpr std::uint64_t max_confirmed_steps = 255;

  Framing();

  void send_check(std::uint64_t fingerprint);
  void send_confirm(std::uint64_t steps);
  template <class Body>
  void send(Body body) {
    live::BodyUnion any;
    any.Set(std::move(body));
    send_message(pack_live_message(std::move(any)));
  }
  void send_message(ByteSpan packed);
  std::size_t get_pending_byte_count() const { return pending_output_.size(); }
  /// Returns and clears the pending output. The bytes are valid until the next call.
  ByteSpan flush_output();

  void add_input(ByteSpan bytes);
  /// Returns the next frame, or std::nullopt if it is incomplete. Throws if the input is invalid.
  std::optional<LiveFrame> read_frame();
  void discard_input();

  /// Counts later messages as repair traffic.
  void end_join() { is_joining_ = false; }
  const LiveTraffic& get_traffic() const { return traffic_; }

 private:
  void send_header(LiveFrame::Kind kind, std::uint64_t number);
  bool read_handshake();
  void count_traffic(LiveFrame::Kind kind, std::size_t bytes);

  Bytes pending_output_;
  Bytes returned_output_;
  std::uint64_t frames_sent_ = 0;

  Bytes input_;
  std::size_t read_offset_ = 0;
  bool has_handshake_ = false;
  std::uint64_t frames_read_ = 0;

  bool is_joining_ = true;
  LiveTraffic traffic_;
};

}  // namespace mka::diff
