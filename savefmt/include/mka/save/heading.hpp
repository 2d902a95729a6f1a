#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/detail/state/identity.hpp>
#include <mka/save/bytes.hpp>
#include <optional>
#include <string>
#include <string_view>

// Metadata for a save menu. It is stored at the start of the file and is read without the index.

namespace mka {

/// Named byte strings stored with a state, outside its fingerprint. A name consists of lower-case
/// ASCII letters, digits, '_', '-' and '.'. Attachments read from a file are untrusted input.
using Attachments = std::map<std::string, std::string, std::less<>>;

inline constexpr std::size_t max_attachments = 64;
inline constexpr std::size_t max_attachment_name = 64;
inline constexpr std::size_t max_attachment_bytes = std::size_t{16} << 20;  ///< In total.

/// Attachment names that the tools recognize.
inline constexpr const char* title_attachment = "title";          ///< UTF-8.
inline constexpr const char* thumbnail_attachment = "thumbnail";  ///< PNG or JPEG.
inline constexpr const char* play_time_attachment = "play_time";  ///< Seconds, in decimal digits.

using SaveTime = std::chrono::sys_time<std::chrono::microseconds>;
/// Returns `time` in ISO 8601 format, such as "2026-03-01T17:05:09Z".
std::string format_save_time(SaveTime time);

struct SaveHeading {
  std::uint32_t format = 0;  ///< The file's save format version.
  Identity identity = {};
  std::uint64_t step = 0;
  std::uint64_t seed = 0;
  std::string date = {};                 ///< The game date, or empty without a calendar.
  std::optional<SaveTime> written = {};  ///< The writer's system time, in UTC.
  /// True if the state was saved during a step that threw. It can be inspected but not loaded.
  bool mid_step = false;
  std::string autosave = {};  ///< The original file name, if an `Autosaver` wrote it.
  std::map<std::string, std::size_t, std::less<>> attachment_sizes = {};
};

/// Returns the metadata at the start of `source`, without verifying the rest. Throws
/// `ErrorKind::damaged` if it is corrupt, and `ErrorKind::incompatible` for a newer save format.
SaveHeading read_heading(const ByteSource& source);
/// Returns the attachments of `source`. Throws as `read_heading` does, and `ErrorKind::damaged` if
/// an attachment is corrupt.
Attachments read_attachments(const ByteSource& source);

}  // namespace mka
