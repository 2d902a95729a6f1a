#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <span>
#include <string_view>
#include <vector>

// The one comparison of two schemas. It has no policy: loading, replaying, migrating and diffing
// each decide which differences matter, and how to report them.

namespace mka {

enum class SchemaDifference : std::uint8_t {
  missing,     ///< Only the stored schema has it.
  extra,       ///< Only the current schema has it.
  moved,       ///< It now comes before the item that it followed.
  kind,        ///< A table's `kind`, `variable` or `keys`.
  row_names,   ///< A table's, even if one schema has none.
  type,        ///< A column's `type` or `items`.
  target,      ///< A column's.
  numbering,   ///< An enum value, a subscript or an index of a dimension has another meaning.
  attributes,  ///< Any other member that `==` compares.
};

/// A table, command, column or field, paired by name with that of the other schema.
struct SchemaMatch {
  std::string_view name;                           ///< Points into one of the schemas.
  std::size_t stored_index = 0;                    ///< Unless it is `extra`.
  std::size_t current_index = 0;                   ///< Unless it is `missing`.
  std::vector<SchemaDifference> differences = {};  ///< Its own, without those of `columns`.
  std::vector<SchemaMatch> columns = {};  ///< Of a table or command that both schemas have.

  bool has(SchemaDifference difference) const {
    return std::ranges::contains(differences, difference);
  }
};

/// Each list has the stored items in their order, and then the extra ones in theirs.
struct SchemaDiff {
  std::vector<SchemaMatch> tables;
  std::vector<SchemaMatch> commands;
};

/// Compares `stored` with `current`. An enum value that `renames` gives a new name is unchanged.
SchemaDiff diff_schemas(const Schema& stored, const Schema& current,
                        std::span<const ValueRename> renames = {});

}  // namespace mka
