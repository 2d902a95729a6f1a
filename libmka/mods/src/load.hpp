#pragma once

#include <mka/detail/rules_builder.hpp>
#include <vector>

#include "code.hpp"
#include "discovery.hpp"

namespace mka::mods {

/// Adds `mods` to the game declared in `builder`. A mod may use the state that any other mod adds.
void add_mods(RulesBuilder& builder, const std::vector<Mod>& mods, const LoadListener& listener);

}  // namespace mka::mods
