// A driven game. Box2D's state can't be restored completely, so every tool replays from the start.

#include <mka/cli.hpp>

#include "define_pile.hpp"

int main(int argc, char** argv) {
  return mka::cli::run(argc, argv,
                       {{"box2d", "1,000 crates in Box2D", mka::attach(pile::define_game)}});
}
