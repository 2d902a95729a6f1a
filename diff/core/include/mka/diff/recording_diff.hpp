#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/diff/desync.hpp>
#include <mka/replay/verify.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// The first way in which recordings differ.
enum class DifferenceKind : std::uint8_t {
  none,
  length,    ///< They agree on all shared steps, but cover different step ranges.
  start,     ///< One's start state differs from the others' state at that step.
  commands,  ///< A step has different commands.
  results,   ///< Equal commands produced different states or outcomes: a desync.
};

/// A way in which a recording's game was set up differently from that of the first recording.
struct SetupDifference {
  enum class Kind : std::uint8_t { seed, settings, mods, content, rules_version, build };

  Kind kind = Kind::seed;
  std::size_t recording = 0;  ///< The index of the first recording with this difference.
};

struct DifferenceKindTraits {
  DifferenceKind value;
  std::string_view name;
  bool is_divergence;  ///< The recordings disagree on a step that they share.
  int severity;        ///< Of several differences, the one with the highest is reported.
};

// clang-format off
inline constexpr auto difference_kind_traits = std::to_array<DifferenceKindTraits>({
  // value                     name        divergence severity
    {DifferenceKind::none,     "none",     false,     0},
    {DifferenceKind::length,   "length",   false,     1},
    {DifferenceKind::start,    "start",    true,      2},
    {DifferenceKind::commands, "commands", true,      3},
    {DifferenceKind::results,  "results",  true,      4},
});
// clang-format on

/// `kind` must be an enumerator.
constexpr const DifferenceKindTraits& get_traits(DifferenceKind kind) {
  return difference_kind_traits[static_cast<std::size_t>(kind)];
}

struct RecordingDiff {
  DifferenceKind kind = DifferenceKind::none;
  std::uint64_t shared_step_count = 0;  ///< Steps that at least two recordings contain.
  std::uint64_t step = 0;               ///< The first step at which they differ.
  /// Recording indices, grouped by agreement at `step`. The largest group is first.
  std::vector<std::vector<std::size_t>> groups = {};
  /// The indices of the recordings that do not contain `step`. They are in no group.
  std::vector<std::size_t> absent = {};
  /// The recordings outside `groups[0]`, if that group is an absolute majority.
  std::vector<std::size_t> outliers = {};
  /// For the kinds `start` and `results`: the desync between `groups[0][0]` and `groups[1][0]`.
  std::optional<Desync> desync = {};
  /// For the kind `commands`: the first differing command of `groups[0][0]` and of `groups[1][0]`
  /// as JSON, or empty if that recording has no further command.
  std::array<std::string, 2> commands = {};
  /// Differences in the games' setup, whether or not they caused a divergence.
  std::vector<SetupDifference> setup_differences = {};
};

/// Compares `recordings` step by step through their stored diagnostics, without game code. Throws
/// `ErrorKind::incompatible` if they are of different games, and `ErrorKind::usage` if there are
/// fewer than two or their step ranges leave a gap.
RecordingDiff diff_recordings(std::span<const Recording> recordings);

}  // namespace mka
