#pragma once

#include <cstdint>
#include <mka/save/file_system.hpp>
#include <optional>

#include "log/frame.hpp"

// The names of a series' files, and the links between them. See <mka/internal/replay/series.hpp>.

namespace mka {

/// The payload of a `successor` frame.
struct SeriesLink {
  std::uint64_t number = 0;
  std::uint64_t campaign = 0;  ///< Of the successor's start. 0 if it could not be started.
};

Path get_series_path(const Path& first_path, std::uint64_t number);

/// Returns the link that ends the file at `path`, if it can be read.
std::optional<SeriesLink> read_series_link(const Path& path);

/// Appends a `successor` frame to the file at `path`, which must end with `end_frame`.
void append_series_link(const Path& path, const Frame& end_frame, SeriesLink link);

/// Returns whether `path` holds the recording with `campaign`. False if it cannot be read.
bool has_campaign(const Path& path, std::uint64_t campaign);

/// Removes the files that `link` leads to, after their predecessor at `path` was removed, or moves
/// them along if it was moved to `backup_path`. An unfinished file is retained in either case.
/// Stops at a file that is locked, is write-protected or belongs to another run.
void displace_later_files(const Path& path, std::optional<SeriesLink> link,
                          const Path& backup_path);

}  // namespace mka
