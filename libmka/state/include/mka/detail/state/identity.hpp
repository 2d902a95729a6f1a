#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/detail/platform/compiler.hpp>
#include <mka/detail/state/lineage.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka {

using Settings = std::map<std::string, std::string, std::less<>>;

struct ModInfo {
  std::string name;
  std::string version;
  std::uint64_t hash = 0;  ///< The hash of its content.
  bool cosmetic = false;

  friend bool operator==(const ModInfo&, const ModInfo&) = default;
};

/// Identifies the game, build and settings that produced a state. It contains no personal data.
struct Identity {
  std::string game;
  std::uint32_t rules_version = 1;  ///< Increased when the same commands give another result.
  std::uint32_t state_version = 1;  ///< Incremented by each migration.
  std::string build;                ///< For display only: versions, compiler and platform.
  Settings settings;                ///< Every setting, defaults included.
  std::map<std::string, std::uint64_t> content;  ///< Hashes of the game's data, by name.
  std::vector<ModInfo> mods;                     ///< In load order.
  bool salvaged = false;
  std::string release = {};  ///< The game's own name for its release, such as "1.4.2".
  Lineage lineage = {};
  std::string machine = {};  ///< For display only: the active instruction set and thread count.
  /// The state follows the rules of formats 1 and 2, in which the engine frees no text, a `char`
  /// array ends at its first zero, and the sharing of objects is not state. A game that is defined
  /// for such a recording follows them too, so that its fingerprints match. Loading a save leaves
  /// them behind.
  bool uses_format2_rules = false;

  /// Inherits `salvaged` and the lineage from `loaded`, the identity of a state at `step`.
  void continue_from(const Identity& loaded, std::uint64_t step);
};

/// Ignores the lineage and the machine, which differ between runs of one build.
bool operator==(const Identity& a, const Identity& b);

/// Returns whether `a` is from a later release of the same game than `b`: by state version, then by
/// rules version, then by the version number in `release`, if both have one.
bool is_newer_release(const Identity& a, const Identity& b);
/// Returns text such as "realm 1.4.2 (rules version 3, state version 2)".
std::string format_release(const Identity& identity);

/// Returns text such as "mka 0.1.0, gcc 16.1, x86_64 linux".
std::string format_engine_build();
/// As `format_engine_build`, for a game whose `MKA_COMPILER` is `compiler`. Appends ", build id
/// 1a2b..." if the executable or library that contains that string has a build id.
std::string format_game_build(const char* compiler);
/// Returns text such as "avx2, 4 threads".
std::string format_machine(unsigned threads);

}  // namespace mka
