#pragma once

#include <cstdint>
#include <mka/definition.hpp>
#include <mka/internal/state/unset_cells.hpp>
#include <mka/save/load_game.hpp>
#include <mka/state/snapshot.hpp>
#include <span>
#include <string>
#include <vector>

namespace mka::migrate {

using Notes = std::vector<std::string>;

/// The incompatibilities that prevent a load, and the declarations that would resolve them.
struct Problems {
  Notes causes = {};
  Notes suggestions = {};  ///< Each starts with a verb in lower case.

  void add(std::string cause, std::string suggestion);
  /// Throws one error for all `causes`, if there are any, about a state of `stored` for `current`.
  void throw_if_any(const Identity& stored, const Identity& current) const;
};

/// Adds the differences between `stored` and `current` to `notes`. Throws `ErrorKind::incompatible`
/// for another game, a newer state version, or a gameplay mod difference that `options` does not
/// accept.
void require_loadable_identity(const Identity& stored, const Identity& current,
                               const LoadOptions& options, Notes& notes);

/// Returns at most 8 of `names`, followed by the count of the rest.
std::string format_names(std::span<const std::string> names);

/// Applies the table, column and row renames of `rules` to `state`.
void apply_renames(Snapshot& state, const Definition& rules, Notes& notes);
/// Applies `rename` to `schema`, if it renames a column or member that still has its old name.
void apply_column_rename(Schema& schema, const Rename& rename, Notes& notes);

/// Returns an `ErrorKind::incompatible` error for `causes`. If `stored` is from a newer release, a
/// hint to update replaces `next`.
Error make_incompatibility_error(const Identity& stored, const Identity& current,
                                 const Notes& causes, NextStep next);

struct ConformedState {
  Snapshot state;
  UnsetCells unset;
};

/// Copies `stored`, from a save of `format`, into the current schema by name. Throws one
/// `ErrorKind::incompatible` error that lists all data that would be lost.
ConformedState conform_to_schema(const Snapshot& stored, std::uint32_t format,
                                 const Definition& rules, const LoadOptions& options, Notes& notes);

}  // namespace mka::migrate
