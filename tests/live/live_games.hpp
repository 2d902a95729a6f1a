#pragma once

#include <cstdint>
#include <memory>
#include <mka/simulation.hpp>
#include <string>

#include "session_fixture.hpp"

namespace mka::test {

using Event = LiveEvent::Kind;

/// Four countries, with variables, timers, text, archives and a local column.
inline GamePtr define_small_realm() { return define_corpus_game("realm", {{"size", "4"}}); }
/// Three chunks of pops.
inline GamePtr define_small_scale() { return define_corpus_game("scale", {{"pops", "40000"}}); }

inline std::unique_ptr<Simulation> create_game_instance(
    const GamePtr& game, std::uint64_t seed = SessionFixture::game_seed) {
  return game->create(seed, {.threads = 1});
}

struct CaravanOptions {
  bool is_restorable = true;
  std::uint64_t map_hash = 1;
  std::string release = "1.0";
  /// In this step, the part 'naming' gives a camel another name.
  std::uint64_t misnaming_step = 0;
  /// A bot issues the command 'reload' in two of every three steps.
  bool has_commands = false;
};
/// A game with its own engine. Its table `camels` grows, and has a `load` and a `name`.
GamePtr define_caravan_game(const CaravanOptions& variant = {});

}  // namespace mka::test
