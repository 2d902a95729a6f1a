#pragma once

#include <mka/save/save.hpp>

#include "container/metadata.hpp"

// Protects an existing save from being overwritten by one that does not supersede it.

namespace mka {

/// Returns whether `stored` may be from a later release than `state`: it has a later version, or
/// the same version and non-mod tables or columns that `state` lacks.
bool may_be_newer(const Description& stored, const StateView& state);

/// Commits `file`, a save of `state`, to `path`. If it does not supersede the save at `path`, first
/// writes a backup and returns it.
std::optional<BackupFile> commit_save(AtomicFile& file, const Path& path, const StateView& state,
                                      FileSystem& files);

/// Returns `options` with `written` set to the current time, unless it is already set.
SaveOptions add_timestamp(SaveOptions options);

}  // namespace mka
