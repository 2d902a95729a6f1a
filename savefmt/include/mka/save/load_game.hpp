#pragma once

#include <memory>
#include <mka/catalog.hpp>
#include <mka/save/save.hpp>
#include <mka/simulation.hpp>
#include <string>
#include <vector>

namespace mka {

struct LoadOptions {
  WorldOptions world = {};
  /// Mods of the save to remove. Their columns and variables are discarded.
  std::vector<std::string> drop_mods = {};
  /// Mods to enable although the save was made without them or with different content.
  std::vector<std::string> accept_mods = {};
  /// "TABLE" or "TABLE.COLUMN" to discard. The save must have it, and the game must not.
  std::vector<std::string> drop = {};
  /// Replacements for named rows that the save has and the game lacks. They override the game's
  /// declarations. An empty `new_name` discards the row's values, as `drop_row` does.
  std::vector<RowSuccessor> replace = {};
  /// True for a keyframe of a recording, whose replay verifies the state. Unnamed enum values and
  /// constants are then accepted unchanged, even from another release.
  bool is_keyframe = false;
  /// Columns, arrays and variables in which a replaced row's number is added to its replacement's.
  std::vector<std::string> merge = {};
};

struct LoadedGame {
  std::unique_ptr<Simulation> simulation;
  /// One sentence for each migration step, and for each difference from the game that wrote the
  /// save.
  std::vector<std::string> notes;
  /// If false, `simulation` has the save's fingerprint.
  bool migrated = false;
};

/// Creates a simulation from `save`. An older save is migrated: declared renames first, then the
/// game's migrations, then matching of rows and columns by name. Throws `ErrorKind::damaged` if the
/// cells do not match the fingerprint, and `ErrorKind::incompatible` if data would be lost or a
/// gameplay mod differs.
LoadedGame load_game(const Catalog& catalog, const Save& save, const LoadOptions& options = {});
LoadedGame load_game(const Definition& game, const Save& save, const LoadOptions& options = {});

}  // namespace mka
