#pragma once

#include <cstddef>
#include <mka/save/bytes.hpp>
#include <vector>

// Reverses two kinds of corruption in transfer: concatenation and line-ending conversion.

namespace mka {

inline constexpr std::size_t max_recovered_files = 100;

/// Splits `file` at each start of a recording. Omits any recording that is a prefix of another, as
/// after a retried download.
std::vector<SourcePtr> split_into_recordings(const SourcePtr& file);

/// Returns `file` with an LF-to-CRLF conversion reversed, or null unless that increases the number
/// of bytes in intact frames.
SourcePtr restore_line_endings(const SourcePtr& file);

}  // namespace mka
