#pragma once

#include <mka/catalog.hpp>
#include <vector>

namespace mka::corpus {

/// Returns the games of the stock `mka` program.
std::vector<GameEntry> list_games();

}  // namespace mka::corpus
