#pragma once

#include <mka/catalog.hpp>

namespace trade {

void define_game(mka::Game& game);

/// Returns a source that simulates two releases in one program. The setting `release` selects the
/// one that starts a new game. A file is always opened by the latest, as after a patch.
mka::GameSource create_game_source();

}  // namespace trade
