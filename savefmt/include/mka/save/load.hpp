#pragma once

#include <memory>
#include <mka/save/load_game.hpp>
#include <mka/world.hpp>
#include <string>
#include <utility>
#include <vector>

// Wraps `load_game` for games on MKA's engine. It is header-only, so that savefmt does not link the
// engine.

namespace mka {

struct Loaded {
  World world;
  std::vector<std::string> notes;
  bool migrated = false;
};

namespace detail {

inline Loaded to_loaded_world(LoadedGame loaded) {
  auto* world = dynamic_cast<World*>(loaded.simulation.get());
  if (world == nullptr) {
    throw Error(ErrorKind::usage, "this game has an engine of its own", "Use load_game for it");
  }
  return {std::move(*world), std::move(loaded.notes), loaded.migrated};
}

}  // namespace detail

/// Loads `save` as `load_game` does. Throws `ErrorKind::usage` if the game has its own engine.
inline Loaded load_world(const Catalog& catalog, const Save& save,
                         const LoadOptions& options = {}) {
  return detail::to_loaded_world(load_game(catalog, save, options));
}

inline Loaded load_world(const std::shared_ptr<const Rules>& rules, const Save& save,
                         const LoadOptions& options = {}) {
  return detail::to_loaded_world(load_game(*rules, save, options));
}

}  // namespace mka
