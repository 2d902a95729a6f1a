#pragma once

#include <cstddef>
#include <mka/detail/state/command.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <span>
#include <vector>

// One command as bytes, in a recording or a message. docs/replay-format.md has the layout.

namespace mka::detail {

/// Appends the encoding of `command`, which must be well-formed, to `out`.
void encode_command(std::vector<std::byte>& out, std::span<const RecordInfo> kinds,
                    const Command& command);
/// Reads a well-formed command from `in`, or throws `ErrorKind::damaged`.
Command decode_command(ByteCursor& in, std::span<const RecordInfo> kinds);

}  // namespace mka::detail
