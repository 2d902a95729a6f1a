#pragma once

#include <cstdint>
#include <mka/detail/state/identity.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka {

/// One difference between the current mods and those with which a file was written.
struct ModDifference {
  enum class Kind : std::uint8_t { missing, changed, moved, extra };

  Kind kind = Kind::missing;
  const ModInfo* stored = nullptr;   ///< Null if it is extra.
  const ModInfo* current = nullptr;  ///< Null if it is missing.

  const ModInfo& get_mod() const { return stored != nullptr ? *stored : *current; }
  /// Returns whether the difference cannot affect the simulation.
  bool is_cosmetic() const {
    return get_mod().cosmetic && (current == nullptr || current->cosmetic);
  }
};

/// A setting or a content hash that differs, as text. An identity that lacks it has no value.
struct EntryDifference {
  std::string name;
  std::optional<std::string> stored;
  std::optional<std::string> current;
};

struct IdentityDiff {
  std::vector<ModDifference> mods;
  std::vector<EntryDifference> settings;
  std::vector<EntryDifference> content;
};

/// Matches mods, settings and content by name. A gameplay mod has moved if it now loads before one
/// that it followed.
IdentityDiff compare_identities(const Identity& stored, const Identity& current);

}  // namespace mka
