#pragma once

#include <cstdint>
#include <mka/definition.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <string>

// Lossless conversions between the type that a save has for a column, and the type that a migration
// or the start routines use.

namespace mka::migrate {

/// Returns whether both are integers, both are floats, or both refer to the same table, or whether
/// their types are equal. A load converts between such types without a migration.
bool are_compatible(const ColumnInfo& a, const ColumnInfo& b);
/// Returns the cell of type `to` that has the value of `raw`, or nothing if there is none.
std::optional<std::uint64_t> convert_cell(Type from, Type to, std::uint64_t raw);
/// Returns "i32", or "ref into goods".
std::string format_column_type(const ColumnInfo& column);

/// Copies the type, target and enum names of `source`.
void copy_type(const ColumnInfo& source, ColumnInfo& destination);
/// Converts `column` to `type` and returns true, if `type` can represent all its values.
bool try_change_type(Snapshot& state, ColumnRef column, Type type);
/// Returns `raw`, a value of type `type`, as `column` stores it. If it doesn't fit, the column is
/// widened to `preferred_type` or i64. Returns nothing if neither contains it and the column's
/// values.
std::optional<std::uint64_t> encode_number(Snapshot& state, ColumnRef column, Type type,
                                           std::uint64_t raw, Type preferred_type);
/// Calls `encode_number` for `raw`, a value of the compatible column `source`. An enum value is
/// stored under the name that it has in `rules`, which `column` gains if it lacks it.
std::optional<std::uint64_t> encode_cell(Snapshot& state, ColumnRef column,
                                         const ColumnInfo& source, std::uint64_t raw,
                                         const Definition& rules);

}  // namespace mka::migrate
