#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/detail/save/file_kind.hpp>
#include <mka/diff/live.hpp>
#include <mka/save/save.hpp>
#include <string>
#include <string_view>
#include <vector>

// A *ticket* is the one file that a player sends after a live desync. It holds their recording, and
// both peers' states after the first divergent step.

namespace mka {

/// Writes a ticket for `desync` to `sink`. `recording` may be unfinished, or null. The two states
/// omit local columns.
void write_ticket(const LiveDesync& desync, const SourcePtr& recording, ByteSink& sink);
/// Writes the ticket to `path` atomically.
void write_ticket(const LiveDesync& desync, const SourcePtr& recording, const Path& path,
                  FileSystem& files = real_file_system());

struct Ticket {
  std::string name;
  /// The writing peer's report. The differing cells are recomputed from the stored states.
  LiveDesync desync;
  SourcePtr recording = {};  ///< Null if it has none.
};

/// Reads the ticket in `source`, without game code. Throws `ErrorKind::damaged` if it is corrupt,
/// and `ErrorKind::incompatible` if its format version is unsupported.
Ticket read_ticket(const SourcePtr& source);

/// Writes those of "guest.mks", "host.mks" and "recording.mkr" that `ticket` has into `directory`,
/// which must exist, and returns their paths. Throws `ErrorKind::usage` if one of the files already
/// exists.
std::vector<Path> unpack_ticket(const Ticket& ticket, const Path& directory,
                                FileSystem& files = real_file_system());

}  // namespace mka
