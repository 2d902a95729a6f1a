#pragma once

#include "attached_definition.hpp"

namespace mka::attached {

/// Throws a usage error if a `derived` declaration of `game` matches nothing, or if `game` is
/// restorable and could write a save that it cannot load. The error names the table or column, and
/// the declaration that fixes it.
void require_loadable(const AttachedDefinition& game);

}  // namespace mka::attached
