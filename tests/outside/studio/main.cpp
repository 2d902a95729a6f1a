#include <mka/cli.hpp>

#include "minimal/minimal.hpp"

int main(int argc, char** argv) {
  return mka::cli::run(argc, argv, {{"villages", "a studio's own game", minimal::define}});
}
