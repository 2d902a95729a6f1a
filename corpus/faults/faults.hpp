#pragma once

namespace mka {
class Game;
}

/// A game of towns in which the setting `fault` enables one determinism bug. The code of each bug
/// is next to its corrected version.
namespace faults {

void define_game(mka::Game& game);

}  // namespace faults
