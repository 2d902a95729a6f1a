#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/identity_diff.hpp>
#include <mka/internal/text.hpp>

#include "migrate/migrate.hpp"

namespace mka::migrate {
namespace {

void check_mods(std::span<const ModDifference> differences, const LoadOptions& options,
                Notes& notes) {
  using enum ModDifference::Kind;
  Notes incompatibilities;
  for (const ModDifference& difference : differences) {
    // The state does not depend on the order of mods.
    if (difference.kind == moved) continue;
    const ModInfo& mod = difference.get_mod();
    std::string description =
        difference.kind == missing ? "is missing" : "is extra: the save was made without it";
    if (difference.kind == changed) {
      description = std::format("has changed (it is now {}, with content {} instead of {})",
                                difference.current->version, hash_text(difference.current->hash),
                                hash_text(mod.hash));
    }
    const auto& allowed_mods = difference.kind == missing ? options.drop_mods : options.accept_mods;
    const bool is_harmless =
        difference.is_cosmetic() || std::ranges::contains(allowed_mods, mod.name);
    (is_harmless ? notes : incompatibilities)
        .push_back(std::format("the {}mod '{}' {} {}", difference.is_cosmetic() ? "cosmetic " : "",
                               mod.name, mod.version, description));
  }
  if (incompatibilities.empty()) return;
  throw Error(ErrorKind::incompatible, join_strings(incompatibilities, "; "),
              {"Provide the mods that it was made with, or migrate the save to continue with the "
               "current mods",
               Advice::give_mods});
}

std::string format_setting(const std::optional<std::string>& value) {
  return value ? std::format("'{}'", *value) : "absent";
}

}  // namespace

void require_loadable_identity(const Identity& stored, const Identity& current,
                               const LoadOptions& options, Notes& notes) {
  const std::string hint = format_original_program_hint(stored);
  if (stored.game != current.game) {
    throw Error(ErrorKind::incompatible,
                std::format("it is a save of '{}', not of '{}'", stored.game, current.game), hint);
  }
  if (stored.state_version > current.state_version) {
    throw Error(
        ErrorKind::incompatible,
        std::format("it is from a newer release, {}, and this game reads up to state version {}",
                    format_release(stored), current.state_version),
        hint);
  }
  const IdentityDiff diff = compare_identities(stored, current);
  check_mods(diff.mods, options, notes);
  if (stored.rules_version != current.rules_version) {
    notes.push_back(std::format("the rules were version {}, and are now {}", stored.rules_version,
                                current.rules_version));
  }
  for (const EntryDifference& setting : diff.settings) {
    notes.push_back(std::format("the setting '{}' was {}, and is now {}", setting.name,
                                format_setting(setting.stored), format_setting(setting.current)));
  }
  for (const EntryDifference& content : diff.content) {
    notes.push_back(std::format("the game's content '{}' has changed", content.name));
  }
}

}  // namespace mka::migrate
