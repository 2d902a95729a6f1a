#pragma once

#include <mka.h>

#include <mka/catalog.hpp>
#include <mka/detail/state/command.hpp>
#include <vector>

struct mka_orders {
  const mka::Definition& game;
  std::vector<mka::Command>& commands;
};

namespace mka::capi {

GameEntry make_game_entry(const mka_program* program);

}  // namespace mka::capi
