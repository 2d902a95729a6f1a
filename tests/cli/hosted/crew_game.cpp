#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "games.hpp"

namespace hosted {

void define_crew(mka::Attach<Crew>& game) {
  game.state().field("name", &Crew::name);
  game.state().table("members", &Crew::members);
  game.start([](std::uint64_t /*seed*/) {
    return Crew{.members = std::vector(2, std::make_shared<Total>())};
  });
  game.step([](Crew& crew) {
    const std::string_view name = ++crew.members[0]->value % 2 == 0 ? "Bo" : "Alexander";
    *std::ranges::copy(name, crew.name).out = '\0';
  });
}

}  // namespace hosted
