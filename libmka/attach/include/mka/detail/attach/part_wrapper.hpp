#pragma once

#include <functional>
#include <mka/detail/attach/attached_game.hpp>

namespace mka {

using PartWrapper = std::function<void(const std::function<void()>& work)>;

/// Makes `begin_tick` and `end_part` pass their work for `simulation` to `wrapper`, which may skip
/// it or catch its exceptions. A watched game calls them directly, so no other MKA code can catch
/// those.
void set_part_wrapper(AttachedSimulation& simulation, PartWrapper wrapper);

}  // namespace mka
