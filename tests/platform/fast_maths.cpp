#include <mka/game.hpp>

void declare_with_fast_maths(mka::Game& game) {
  game.system("drift", mka::Every::day, [](mka::Now /*now*/) {});
}
