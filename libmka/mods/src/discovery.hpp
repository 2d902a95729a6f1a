#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mka/catalog.hpp>
#include <mka/detail/state/identity.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "manifest.hpp"

namespace mka::mods {

/// A mod as read from its directory.
struct Mod {
  Manifest manifest;
  std::string module;  ///< The module's bytes; text has no byte order mark.
  std::uint64_t hash = 0;
  std::string manifest_file;
  std::string module_file;
  /// Whether the save or recording that is being opened was made with exactly this content.
  bool is_stored_version = false;

  bool is_text() const { return manifest.module.ends_with(".wat"); }
  ModInfo get_info() const { return {manifest.name, manifest.version, hash, manifest.is_cosmetic}; }
};

/// Returns every mod in `directories`, in load order. Throws if a directory contains none.
std::vector<Mod> read_all_mods(const std::vector<std::filesystem::path>& directories);

/// Returns those of `required_mods` that are in `directories`, in load order. Among mods of the
/// same name, the one with the required hash is preferred.
std::vector<Mod> read_named_mods(const std::vector<std::filesystem::path>& directories,
                                 const std::vector<ModInfo>& required_mods);

/// Returns the contents of the regular file `path`. Throws if it is unreadable or exceeds
/// `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);
std::uint64_t hash_content(std::string_view bytes);

/// See `Catalog::find_mods`.
std::vector<FoundMod> find_mods(const std::filesystem::path& directory);

}  // namespace mka::mods
