#include "games.hpp"

#include "expedition/expedition.hpp"
#include "faults/faults.hpp"
#include "minimal/minimal.hpp"
#include "realm/realm.hpp"
#include "scale/scale.hpp"
#include "trade/trade.hpp"

namespace mka::corpus {

std::vector<GameEntry> list_games() {
  return {
      {"scale", "two million pops and four systems, for measuring", scale::define_game},
      {"realm", "a small grand-strategy game that uses all of the engine", realm::define_game},
      {"faults", "towns with one real bug to choose, for the desync tools to find",
       faults::define_game},
      {"minimal", "villages that grow and trade grain, as in the tutorial", minimal::define},
      {"trade", "provinces and goods from data files, in two releases",
       trade::create_game_source()},
      expedition::create_game_entry(),
  };
}

}  // namespace mka::corpus
