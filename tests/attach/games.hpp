#pragma once

#include <mka/attach.hpp>
#include <mka/save/load_game.hpp>

#include "libmka/small_games.hpp"

namespace mka::test {

/// Defines a game, which starts as `T{}` and does nothing in a step unless `declare` overrides.
template <class T, class Declare>
std::shared_ptr<const Definition> define_attached_game(const Declare& declare) {
  Attach<T> game("test");
  game.start([](std::uint64_t /*seed*/) { return T{}; });
  game.step([](T& /*state*/) {});
  declare(game);
  return std::move(game).finish();
}

inline Save write_memory_save(const Simulation& game) {
  MemorySink sink;
  write_save(game, sink, game.workers());
  return Save(memory_source(std::move(sink.bytes)));
}

}  // namespace mka::test
