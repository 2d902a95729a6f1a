#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mka/definition.hpp>
#include <mka/internal/api_spelling.hpp>
#include <mka/state/snapshot.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "migrate/migrate.hpp"

// A *numbering* is a set of numbers whose meaning is in a game's code: an enum, a variant's
// alternatives, a list of constants, or an array's indices. A load matches a stored numbering to
// the current one by name. Without names it compares what the save has of it, and rejects a
// difference unless the game has declared what the old numbers mean.

namespace mka::migrate {

/// Returns whether the compiler is asked for the name of `number` in every enum, so that a number
/// without a name is known to be no enumerator.
constexpr bool is_always_probed(std::int64_t number) { return number >= -128 && number <= 255; }

/// Returns a member's path, which is the same for columns and tables: "stock" for a column of
/// `world`, and "units@stock" for one of `units`. With an empty `column` it is the table's name.
std::string get_member_path(std::string_view table, std::string_view column);
/// Returns the path of `column`, which for an archive is that of its owner's column.
std::string get_member_path(const TableInfo& table, const ColumnInfo& column);

/// Returns the game's declaration for the member at `path`, in which `[]` matches any subscript.
/// It may spell an array that is a table with subscripts too. One with names comes first.
const FormerNumbering* find_former_numbering(const Definition& rules, std::string_view path);
/// Returns whether the game declares that the numbering at `path` has only grown at its end.
bool is_declared_appended(const Definition& rules, std::string_view path);
/// Returns `call` for the member at `path`, such as `declare_appended("units", "stock")`.
std::string format_member_declaration(const Definition& rules, ApiCall call, std::string_view path);

/// Returns whether `path` is within an element, such as "stock[iron]", that the game drops. Both
/// `drop_column` and `drop_row` do that, however the array is stored.
bool is_within_dropped_element(const Definition& rules, std::string_view path);

/// Adds the problem of an array at `path` whose unnamed indices changed from `stored_length` to
/// `length`, unless the game has declared that it grew at its end. Returns false if it adds one.
bool check_unnamed_length(const Definition& rules, const std::string& path,
                          std::size_t stored_length, std::size_t length, bool has_names,
                          Problems& problems);

/// The arrays and variants that are stored with subscripts, by the path before the subscript.
using SubscriptedArrays = std::map<std::string, Dimension, std::less<>>;
SubscriptedArrays list_subscripted_arrays(const Schema& schema);

/// Calls `match_subscripts`, and converts each stored array to its current layout: subscripts, or
/// rows of a table. It leaves an array as it is if its indices cannot be matched.
void match_array_layouts(Snapshot& state, const Definition& rules, Notes& notes);
/// Adds a problem for each array that was left for that reason, and that no migration has moved.
void check_array_layouts(const Snapshot& state, const Definition& rules, Problems& problems);

/// Moves the stored columns and lists of each array element and variant alternative to the
/// subscript that has their name now. Those whose name was removed get it as their subscript:
/// "stock[iron]".
void match_subscripts(Schema& stored, const Definition& rules, Notes& notes);
/// Checks the lengths of the arrays of columns whose subscripts could not be matched by name.
void check_subscript_counts(const Schema& stored, const Definition& rules, Problems& problems);

/// Applies the game's declared former names and value renames to the enums and dimensions of
/// `stored`.
void apply_value_names(Schema& stored, const Definition& rules, Notes& notes);
/// Checks the stored numbers that have no names, in a save of `format`, against the current ones.
/// `saved_schema` is the schema of `stored` before any rename or migration.
void check_unnamed_values(const StateView& stored, const Schema& saved_schema, std::uint32_t format,
                          const Definition& rules, Problems& problems);
/// Adds a note that lists the numberings which a save of `format` has nothing to check by.
void note_unchecked_numberings(const Schema& stored, std::uint32_t format, const Definition& rules,
                               Notes& notes);

/// If the enum, constants or target keys of the column `from` of `stored` have been renumbered,
/// writes its translated cells to `to` in `result`, and returns true. It stops at the first value
/// that has no meaning now, and adds a problem for it. `format` is the save's.
bool try_translate_column(const Snapshot& stored, std::uint32_t format, const Definition& rules,
                          ColumnRef from, ColumnRef to, Snapshot& result, Problems& problems);

/// Returns whether `match_array_rows` may have to move rows of `stored`.
bool has_other_dimensions(const StateView& stored, const Definition& rules);
/// Reshapes each array table to its current dimensions. Returns, by table name, which rows are new.
std::map<std::string, std::vector<bool>> match_array_rows(Snapshot& state, const Definition& rules,
                                                          Notes& notes, Problems& problems);

}  // namespace mka::migrate
