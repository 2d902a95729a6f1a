#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/save/check.hpp>
#include <mka/save/save.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// What recovery did to a range of cells.
enum class RecoveryAction : std::uint8_t {
  restored,  ///< Reconstructed, and proven equal to the lost values.
  borrowed,  ///< Copied from the older save, so possibly out of date.
  lost,      ///< No source was available: set to zero, null or empty.
  removed,   ///< The rows were deleted.
  repaired,  ///< Changed to satisfy the state's invariants.
};
/// Returns the name of `action` in reports, such as "restored".
std::string_view get_recovery_action_name(RecoveryAction action);

/// One recovery action. Row indices are those of the corrupt save, and added rows follow its last
/// row. `cells.column` is empty if the action applies to entire rows.
struct SalvageNote {
  RecoveryAction action = RecoveryAction::lost;
  CellRange cells;
  std::string reason = {};
};

/// One of the saves in a file. An archive or a partially overwritten save contains several.
struct SaveInFile {
  SaveHeading heading;
  bool is_complete = false;  ///< True if all its blocks are intact.
};

struct SalvageResult {
  Snapshot state;  ///< A valid state, marked as salvaged.
  std::vector<SalvageNote> notes;
  Attachments attachments = {};  ///< The intact attachments.
  std::vector<std::string> lost_attachments = {};
  std::vector<SaveInFile> saves = {};  ///< All saves in the file, in file order.
  std::size_t selected_index = 0;      ///< The index in `saves` of the recovered save.
  bool undid_crlf = false;
  /// Reasons why cells from the older save are unreliable or unavailable, one phrase each.
  std::vector<std::string> warnings = {};
  /// Losses that may crash a game with its own engine, such as nulled pointers, one phrase each. If
  /// there are any, test `state` before a player loads it.
  std::vector<std::string> crash_risks = {};
  /// An attached game's changed tables and columns that are not in `crash_risks`. Any number may be
  /// a tag, count or index, so only running the game can show that these losses are harmless.
  std::vector<std::string> unverified_losses = {};

  /// Returns whether every cell has its saved value.
  bool has_every_cell() const;
  /// Returns whether `has_every_cell` is true, no attachment is lost, and the file has one save.
  bool is_exact() const {
    return has_every_cell() && lost_attachments.empty() && saves.size() == 1;
  }
  /// Returns options that write `state` with the original save's attachments and timestamp.
  SaveOptions make_save_options() const;
};

/// Rebuilds a state from the intact blocks in `source`. `older` is an optional earlier save of the
/// same campaign, whose cells replace missing ones, matched by entity. `save_index` selects one of
/// several saves in the file; the default is the latest valid one, or else the one with the most
/// intact blocks. Throws `ErrorKind::damaged` if no valid state can be rebuilt, and
/// `ErrorKind::incompatible` if `older` belongs to another campaign.
SalvageResult salvage_save(const SourcePtr& source, Workers& workers, const Save* older = nullptr,
                           std::optional<std::size_t> save_index = {});

}  // namespace mka
