#pragma once

#include <cstdint>
#include <mka/definition.hpp>
#include <mka/save/file_system.hpp>
#include <mka/state/view.hpp>

namespace mka {

inline constexpr std::int64_t max_sqlite_bytes = 2'000'000'000;

/// Builds a SQLite database of all tables of `state` in memory, writes it atomically to `path`, and
/// returns its size in bytes. `on_progress` counts rows. Throws
/// `ErrorKind::usage` in a build without SQLite or if the size exceeds `max_sqlite_bytes`, and
/// `ErrorKind::system` if `path` has a -wal, -shm or -journal file.
std::uint64_t export_sqlite(const StateView& state, const Path& path,
                            const ProgressCallback& on_progress = {},
                            FileSystem& files = real_file_system());

}  // namespace mka
