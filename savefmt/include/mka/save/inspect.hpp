#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/save/save.hpp>
#include <mka/state/snapshot.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finds rows and edits cells, from user-supplied text.

namespace mka {

struct RowRef {
  std::size_t table = 0;
  std::size_t row = 0;
};

/// Returns the row of `table` that `row_or_id` identifies: a row index, or text that
/// `parse_row_identity` accepts. A deleted entity is looked up in the table's archive. Throws
/// `ErrorKind::usage` unless exactly one row matches.
RowRef locate_row(const StateView& state, std::size_t table, std::string_view row_or_id);

struct CellEdit {
  ColumnRef column;
  std::size_t row = 0;  ///< The row index before any edit is applied.
  std::string value;    ///< The new value, in the format in which cells are displayed.
};

struct EditOptions {
  /// If it contains the save's game, and that game has its own engine, the edits are validated by
  /// loading the result. Like any load, that ends a running game whose state is in globals.
  const Catalog* catalog = nullptr;
  bool force = false;  ///< Accepts the edits that would throw an `UncheckedEditError`.
};

/// A usage error for an edit that may be valid, but cannot be shown to be: an enum value with no
/// name, or a value that only the absent game can judge.
class UncheckedEditError final : public Error {
 public:
  using Error::Error;
};

/// Applies `edits` to `state`, and moves the rows whose group key changed. Returns each edited
/// cell's new text, which may be rounded. Throws `ErrorKind::usage` for an edit of an id, key or
/// engine-managed column, for an invalid value, or if the result would not load; `state` is then
/// unspecified.
std::vector<std::string> apply_edits(Snapshot& state, std::span<const CellEdit> edits,
                                     const EditOptions& options = {});

struct PatchOptions {
  bool compact = false;  ///< As in `SaveOptions`.
  EditOptions checks = {};
};

struct PatchResult {
  std::vector<std::string> values;  ///< The result of `apply_edits`.
  SaveSummary summary;
};

/// Returns the lineage for an edited copy of `state`: a new branch of its campaign.
Lineage create_edited_lineage(const StateView& state);

/// Applies `edits` to a copy of `save` and writes it to `path`, with the same attachments, on a new
/// branch of the campaign. Throws as `apply_edits` and `write_save` do. If only numeric cells of an
/// engine game change, the other blocks are copied without being decoded.
PatchResult patch_save(const Save& save, std::span<const CellEdit> edits, const Path& path,
                       Workers& workers, const PatchOptions& options = {},
                       FileSystem& files = real_file_system());

/// The rows of `table` whose `columns` refer to one target row.
struct Referrers {
  enum class Kind : std::uint8_t {
    list,      ///< The items of a list within a described row.
    variable,  ///< Variable entries that the target owns.
    relation,
    timer,
    pointer,  ///< Any other reference to the target.
  };

  Kind kind = Kind::pointer;
  std::size_t table = 0;
  std::vector<std::size_t> columns = {};  ///< Only a list has more than one.
  std::vector<std::size_t> rows = {};
};

/// Returns the non-empty groups of rows that refer to `row`, in schema order. An archived row is
/// treated as its entity. `Kind::pointer` groups require scanning large tables, so they are
/// included only if `with_pointers` is true.
std::vector<Referrers> find_referrers(const StateView& state, RowRef row, bool with_pointers);

}  // namespace mka
