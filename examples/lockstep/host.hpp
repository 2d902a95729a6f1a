#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "peer.hpp"

namespace lockstep {

struct Summary {
  /// Each player's final fingerprint, or `std::nullopt` if the player left early.
  std::array<std::optional<std::uint64_t>, 3> fingerprints = {};
  std::array<std::optional<std::uint64_t>, 3> joined_at = {};
  mka::LiveTraffic traffic = {};  ///< The total of both links.
  std::size_t repair_count = 0;
  std::shared_ptr<const mka::LiveDesync> first_desync = {};
  std::vector<std::string> errors = {};  ///< Why the live session closed a link.
};

/// Starts the two guests, and runs the host until all players have finished.
Summary run_host(const Options& options);

}  // namespace lockstep
