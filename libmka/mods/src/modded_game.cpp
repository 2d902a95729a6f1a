#include <algorithm>
#include <format>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/game.hpp>

#include <mka/internal/names.hpp>
#include "load.hpp"

namespace mka {
namespace {

/// Adds the mods that `stored` lists. A load error also names any missing mods, since the failing
/// mod may depend on them.
void add_stored_mods(Game& builder, const Identity& stored, const Catalog& catalog) {
  const auto found = mods::read_named_mods(catalog.mod_folders, stored.mods);
  try {
    mods::add_mods(builder, found, {catalog.warn, catalog.on_progress});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::usage) throw;
    std::vector<ModInfo> missing = stored.mods;
    std::erase_if(missing, [&](const ModInfo& info) {
      return std::ranges::any_of(found,
                                 [&](const auto& mod) { return mod.manifest.name == info.name; });
    });
    throw Error(
        ErrorKind::incompatible,
        std::format(
            "{}{} can't be loaded: {}",
            missing.empty() ? "" : "mods are missing (" + format_name_list(missing) + "), and ",
            error.file(), error.cause()),
        "Use the mods that the file was made with");
  }
}

std::shared_ptr<const Rules> to_rules(const std::shared_ptr<const Definition>& definition) {
  if (auto rules = std::dynamic_pointer_cast<const Rules>(definition)) return rules;
  throw Error(ErrorKind::usage, definition->identity.game + " doesn't run on the MKA engine",
              "Use Catalog::define for it");
}

}  // namespace

GameSource GameSource::make_engine_source(void (*function)(Game&)) {
  GameSource source;
  source.find_mods = mods::find_mods;
  source.define = [function](const GameRequest& request) {
    const Catalog& catalog = request.catalog;
    Game builder(request.name, request.settings);
    builder.run_declarations(request, [&] { function(builder); });
    if (request.stored != nullptr) {
      add_stored_mods(builder, *request.stored, catalog);
    } else {
      mods::add_mods(builder, mods::read_all_mods(catalog.mod_folders),
                     {catalog.warn, catalog.on_progress});
    }
    return std::move(builder).finish();
  };
  return source;
}

std::shared_ptr<const Rules> Catalog::create(std::string_view game,
                                             const Settings& settings) const {
  return to_rules(define(game, settings));
}

}  // namespace mka
