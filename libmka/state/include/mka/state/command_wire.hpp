#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/command.hpp>
#include <span>
#include <vector>

namespace mka {

inline constexpr std::size_t max_message_commands = 65'536;

/// Encodes commands as a network message, and decodes them. The encoding is platform-independent.
/// Thread-safe.
class CommandWire {
 public:
  explicit CommandWire(const Schema& schema);

  /// Throws `ErrorKind::usage` for a malformed command, or more than `max_message_commands`.
  std::vector<std::byte> encode(std::span<const Command> commands) const;
  std::vector<std::byte> encode(const Command& command) const { return encode({&command, 1}); }

  /// Decodes an untrusted `message` into well-formed commands. Throws `ErrorKind::incompatible` if
  /// the sender's version or command declarations differ, and `ErrorKind::damaged` if it is
  /// malformed.
  std::vector<Command> decode(std::span<const std::byte> message) const;
  /// As `decode`, but also throws `ErrorKind::damaged` if a command's player is not `player`.
  std::vector<Command> decode_from(std::uint32_t player, std::span<const std::byte> message) const;

 private:
  std::vector<RecordInfo> kinds_;
  std::uint32_t kinds_hash_;
};

}  // namespace mka
