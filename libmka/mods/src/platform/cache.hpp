#pragma once

#include <filesystem>
#include <optional>
#include <string>

// The per-user cache of compiled mods. Its entries are executed, so it must not be writable by
// other users, and an entry is valid only if it is intact and was compiled from identical source.

namespace mka::mods {

/// Creates the cache directory if necessary, and returns it. Returns `std::nullopt` if it cannot be
/// created, or if another user could modify it.
std::optional<std::filesystem::path> prepare_cache_directory();

std::filesystem::path get_cache_entry_path(const std::filesystem::path& directory,
                                           const std::string& cache_key);

/// Appends `cache_key` and a checksum to `library`. The dynamic loader ignores this trailer.
void append_trailer(const std::filesystem::path& library, const std::string& cache_key);
bool has_valid_trailer(const std::filesystem::path& library, const std::string& cache_key);

}  // namespace mka::mods
