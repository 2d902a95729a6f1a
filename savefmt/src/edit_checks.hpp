#pragma once

#include <cstdint>
#include <mka/save/inspect.hpp>
#include <span>

// Checks that a patched state loads, beyond the schema's constraints.

namespace mka {

/// Throws an `UncheckedEditError` if `raw` is new in `edit`'s column and has no name in its enum.
void require_named_value(const StateView& original, const CellEdit& edit, std::uint64_t raw);

/// Loads `patched` with the game in `options.catalog`, and throws a usage error if that fails.
/// Without a game that loads `original`, it throws an `UncheckedEditError` for the first of
/// `edits` that the state itself does not show to be valid, unless `options.force` is set.
void require_loadable_edits(const StateView& original, const Snapshot& patched,
                            std::span<const CellEdit> edits, const EditOptions& options);

}  // namespace mka
