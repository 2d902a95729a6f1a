#include <mka/cli.hpp>

#include "games.hpp"

int main(int argc, char** argv) { return mka::cli::run(argc, argv, mka::corpus::list_games()); }
