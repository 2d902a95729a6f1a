#pragma once

#include <mka/catalog.hpp>

namespace expedition {

/// Returns the catalog entry of the corpus's attached game.
mka::GameEntry create_game_entry();

}  // namespace expedition
