#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mka/diff/desync.hpp>
#include <mka/internal/divergence/attached_writers.hpp>
#include <mka/internal/divergence/column_history.hpp>
#include <mka/internal/divergence/logged_cells.hpp>
#include <mka/replay/player.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka::diff {

/// The available data on two runs at their first divergent step. The analysis proves as much as
/// these inputs allow. Each pair holds the first run's value, then the second's.
struct DivergenceInputs {
  const Schema& schema;
  std::array<std::string, 2> runs;
  std::uint64_t step = 0;
  Calendar calendar = {};
  std::optional<std::size_t> mismatched_command = {};
  std::optional<DivergenceSource> divergence_source = {};  ///< If the caller has observed it.
  std::vector<DesyncNote> notes = {};

  /// The digests after the step. Null if the states cannot be compared.
  std::array<const Digest*, 2> digests = {};
  /// The states with those digests. If they are null, only the tags of chunk hashes are compared.
  std::array<const StateView*, 2> states = {};

  /// Supplies the game's routines, to which the next three members refer.
  const Simulation* world = nullptr;
  std::vector<std::size_t> called_routines = {};    ///< In the order of their calls.
  std::vector<std::size_t> possible_routines = {};  ///< Others that either run may have called.
  std::function<SourcePhase(std::size_t routine)> get_phase = {};

  /// Requires `world`, `write_log` and `get_phase`, or else `resolve_writer`.
  std::optional<StepDigestPair> step_digests = {};
  const WriteLog* write_log = nullptr;  ///< The log of the step in `world`.
  WriterResolver resolve_writer = {};
  /// An alternative to `step_digests`.
  std::optional<std::array<StepHistory, 2>> histories = {};

  /// If the second run is a replay of the first: the player of `world`, just after the step.
  const Player* player = nullptr;

  std::array<CallProfile, 2> calls = {};
  /// What change logs give of the states with `digests`. An alternative to `states`.
  std::optional<std::array<LoggedRun, 2>> logged_runs = {};
};

/// Finds the columns and cells that differ, the origin among them, and its writer.
Desync analyze_divergence(DivergenceInputs inputs);

/// Returns the index of the first keyframe at or after `step`, unless it replaces the state.
std::optional<std::size_t> find_next_keyframe(const Recording& recording, std::uint64_t step);

/// Returns the shared columns in which the world of `player` differs from the keyframe of its step.
/// Returns std::nullopt if there is no such keyframe, or if it is unreadable, which adds to
/// `notes`.
std::optional<std::vector<DifferingColumn>> compare_with_keyframe(const Player& player,
                                                                  std::vector<DesyncNote>& notes);

}  // namespace mka::diff
