#pragma once

#include <cstddef>
#include <filesystem>
#include <mka/save/heading.hpp>
#include <optional>
#include <span>
#include <vector>

// Selects the save from which a player should continue.

namespace mka {

struct SaveCandidate {
  SaveHeading heading;
  bool is_intact = false;  ///< A corrupt save still identifies the last played branch.
  std::filesystem::file_time_type modified = {};  ///< Breaks ties between equal headings.
};

/// The saves of one campaign, as indices into the list of candidates.
struct Campaign {
  std::size_t last_played = 0;  ///< The most recent save, even if it is corrupt.
  /// The latest intact ancestor of `last_played` (possibly itself), or else a save whose ancestry
  /// is unknown. Never a mid-step save, a lossy save or one on a discarded branch.
  std::optional<std::size_t> latest_valid = {};
  std::vector<std::size_t> discarded = {};  ///< Valid later saves on discarded branches.
  std::vector<std::size_t> lossy = {};      ///< Later saves skipped because `is_lossy` is true.
};

/// Groups `saves` into campaigns and returns them, the most recently played last. Format 1 saves
/// have no lineage, so they are grouped by game and seed, and ordered by step.
std::vector<Campaign> find_campaigns(std::span<const SaveCandidate> saves);

/// Returns whether `save` is the direct result of a recovery that may have lost cells.
bool is_lossy(const SaveHeading& save);

}  // namespace mka
