#pragma once

#include <mka/catalog.hpp>

/// A small grand-strategy game that uses every feature of the engine.
namespace realm {

void define_game(mka::Game& game);

}  // namespace realm
