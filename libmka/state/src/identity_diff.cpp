#include <functional>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/identity_diff.hpp>
#include <mka/internal/names.hpp>

namespace mka {
namespace {

template <class Map, class Format>
std::vector<EntryDifference> compare_entries(const Map& stored, const Map& current,
                                             const Format& format_value) {
  std::vector<EntryDifference> differences;
  for (const auto& [name, value] : stored) {
    if (!current.contains(name)) {
      differences.push_back({name, format_value(value), std::nullopt});
    } else if (current.at(name) != value) {
      differences.push_back({name, format_value(value), format_value(current.at(name))});
    }
  }
  for (const auto& [name, value] : current) {
    if (!stored.contains(name)) differences.push_back({name, std::nullopt, format_value(value)});
  }
  return differences;
}

std::vector<ModDifference> compare_mods(const Identity& stored, const Identity& current) {
  using enum ModDifference::Kind;
  std::vector<ModDifference> differences;
  std::size_t previous = 0;
  for (const ModInfo& mod : stored.mods) {
    const auto index = find_index_by_name(current.mods, mod.name);
    if (!index) {
      differences.push_back({missing, &mod});
      continue;
    }
    const ModInfo& found = current.mods[*index];
    if (found.hash != mod.hash) differences.push_back({changed, &mod, &found});
    if (mod.cosmetic) continue;
    if (*index < previous) differences.push_back({moved, &mod, &found});
    previous = *index;
  }
  for (const ModInfo& mod : current.mods) {
    if (!find_index_by_name(stored.mods, mod.name)) differences.push_back({extra, nullptr, &mod});
  }
  return differences;
}

}  // namespace

IdentityDiff compare_identities(const Identity& stored, const Identity& current) {
  return {compare_mods(stored, current),
          compare_entries(stored.settings, current.settings, std::identity()),
          compare_entries(stored.content, current.content, hash_text)};
}

}  // namespace mka
