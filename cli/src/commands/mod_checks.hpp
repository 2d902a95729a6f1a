#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "frame/arguments.hpp"

namespace mka::cli {

/// Throws `ErrorKind::usage` if an output path in `args` is a file of a mod in `directories`.
void reject_mod_overwrite(const Arguments& args,
                          const std::vector<std::filesystem::path>& directories);

/// Returns a note for each gameplay mod in `--mods` that is compatible with the game, but is in
/// neither the save's identity, `stored`, nor the game's, `loaded`.
std::vector<std::string> list_unused_mod_notes(const Arguments& args, const Identity& stored,
                                               const Identity& loaded);

}  // namespace mka::cli
