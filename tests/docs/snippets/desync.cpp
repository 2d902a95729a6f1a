#include <cstdint>
#include <mka/attach.hpp>
#include <source_location>
#include <string>

namespace docs::desync {

struct Game {
  std::uint64_t rng = 1;
};

std::uint64_t roll(Game& game, std::uint64_t sides,
                   std::source_location caller = std::source_location::current()) {
  game.rng = game.rng * 6364136223846793005 + 1;
  const std::uint64_t result = (game.rng >> 33) % sides;
  mka::count_call(caller, sides, result);
  return result;
}

void describe(mka::Describe<Game>& state) { state.value("rng", &Game::rng).generator("rng"); }

struct Monster {
  std::string name;
};

void describe(mka::Describe<Monster>& monster) {
  monster.field("name", &Monster::name).label("name");
}

}  // namespace docs::desync
