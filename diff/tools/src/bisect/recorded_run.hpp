#pragma once

#include <array>
#include <memory>
#include <mka/internal/divergence/logged_cells.hpp>
#include <mka/replay/player.hpp>
#include <optional>

namespace mka::diff {

/// Follows the recorded run from the step at which a replay diverges.
class RecordedRun {
 public:
  /// Call it before `player` replays each step.
  void begin_step(Player& player);

  /// Applies the divergent step, which `player` has just replayed. Returns it with the diagnostics
  /// of all columns.
  RecordedStep apply_divergent_step(const Player& player);

  /// Applies a later step, which `player` has just replayed.
  void apply_step(const Player& player);

  const Digest& get_digest() const { return digest_; }

  /// Returns the cells and writes of the divergent step `recorded` and of its replay, whose digest
  /// is `replayed`. Returns std::nullopt if that step has no change log.
  std::optional<std::array<LoggedRun, 2>> make_logged_runs(const Player& player,
                                                           const RecordedStep& recorded,
                                                           const StepDigest& replayed);

 private:
  Digest digest_;
  // These are set only for a recording that can have change logs.
  std::shared_ptr<const KeptState> previous_state_;
  std::shared_ptr<ChangeLog> replayed_log_;
  StepChanges replayed_changes_;
  std::optional<LoggedState> state_;
  WriterNames names_;
};

}  // namespace mka::diff
