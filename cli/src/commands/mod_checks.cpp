#include "commands/mod_checks.hpp"

#include <algorithm>
#include <format>
#include <mka/save/file_system.hpp>
#include <set>

namespace mka::cli {

void reject_mod_overwrite(const Arguments& args, const std::vector<Path>& directories) {
  for (const char* output : {"-o", "--save", "--record", "--html", "--junit"}) {
    if (!args.has_value(output)) continue;
    for (const Path& directory : directories) {
      for (const FoundMod& mod : args.create_catalog().find_mods(directory)) {
        for (const Path& file : mod.files) require_distinct_files(file, args.get_path(output));
      }
    }
  }
}

std::vector<std::string> list_unused_mod_notes(const Arguments& args, const Identity& stored,
                                               const Identity& loaded) {
  std::set<std::string> known;
  for (const ModInfo& mod : stored.mods) known.insert(mod.name);
  for (const ModInfo& mod : loaded.mods) known.insert(mod.name);
  std::vector<std::string> notes;
  for (const Path& directory : args.get_paths("--mods")) {
    for (const FoundMod& mod : args.create_catalog().find_mods(directory)) {
      const bool is_compatible = !mod.name.empty() && (mod.game.empty() || mod.game == loaded.game);
      if (!is_compatible || mod.cosmetic || !known.insert(mod.name).second) continue;
      notes.push_back(
          std::format("the mod '{0}' is not loaded, as the save was made without it; "
                      "'mka migrate --accept-mod {0}' adds it",
                      mod.name));
    }
  }
  return notes;
}

}  // namespace mka::cli
