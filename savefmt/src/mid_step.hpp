#pragma once

#include <format>
#include <mka/error.hpp>
#include <mka/save/heading.hpp>

namespace mka {

/// Returns the error for an attempt to use the mid-step `save` as a game state.
inline Error make_mid_step_error(const SaveHeading& save, std::string file = {}) {
  return {ErrorKind::damaged,
          std::format("it was saved in the middle of step {}, which never ended, so the game was "
                      "never in this state",
                      save.step + 1),
          "Continue from an earlier save. A developer can still inspect this one", std::move(file)};
}

}  // namespace mka
