#pragma once

#include <mka/catalog.hpp>

namespace minimal {

void define(mka::Game& game);

}  // namespace minimal
