#pragma once

#include <cstddef>
#include <mka/definition.hpp>
#include <mka/detail/attach/described_editor.hpp>
#include <string_view>

// Tables and columns that a migration names and the save lacks.

namespace mka::attached {

/// Returns the current game's column `name` of `table`, which may be from an old save, or null.
const ColumnInfo* find_current_column(const Definition& game, const TableInfo& table,
                                      std::string_view name);

/// Each throws unless `game` has the table or column, or declares that it was dropped. A misspelt
/// name would otherwise look like one that is newer than the save, and be skipped.
void require_known_table(const Definition& game, std::string_view table);
void require_known_column(const Definition& game, std::string_view table, std::string_view column);

/// Returns table `name` with only its key columns. `owner` is null unless it is a list.
TableInfo make_missing_table(const Definition& game, std::string_view name, const TableInfo* owner);
/// Returns column `name` for values of `type`. It takes the type and names of `current`, which may
/// be null, if that holds such values.
ColumnInfo make_missing_column(std::string_view name, const DescribedEditor::ValueType& type,
                               const ColumnInfo* current);

}  // namespace mka::attached
