#pragma once

#include <cstdint>
#include <mka/definition.hpp>
#include <mka/detail/attach/described_editor.hpp>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/integer_cells.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace mka::attached {

/// Converts between a migration's values and the cells of one column of an old save.
///
/// A migration is compiled with the current game, so its enum constants have the current numbers.
/// They are translated by name, and a stored column gets an unused number for a name that it lacks.
class CellCodec {
 public:
  using ValueType = DescribedEditor::ValueType;

  /// `current_names` are those of the column in `game`, or null if it has none.
  CellCodec(const TableInfo& table, const EnumNames* current_names, const Definition& game,
            StringPool& strings)
      : table_(table), current_names_(current_names), game_(game), strings_(strings) {}

  layout::Datum decode(const ColumnInfo& column, std::uint64_t raw, const ValueType& type) const;
  /// Returns the cell for `value`, after widening `column` or adding names to it if necessary.
  std::uint64_t encode(Snapshot& state, ColumnRef column, const ValueType& type,
                       const layout::Datum& value) const;
  /// Returns `column.to_number` of the cell for `value`, or nothing if no cell can be that.
  std::optional<std::int64_t> find_number(const ColumnInfo& column, const ValueType& type,
                                          const layout::Datum& value) const;

 private:
  [[noreturn]] void throw_column_error(const ColumnInfo& column, std::string_view cause,
                                       const std::string& next_step = {}) const;
  const EnumNames& get_caller_names(const ValueType& type) const;
  bool needs_translation(const ColumnInfo& column, const ValueType& type) const;
  /// Throws unless `number`, which has no name, means the same in the save and to the caller.
  void require_stable_number(const ColumnInfo& column, const ValueType& type,
                             std::int64_t number) const;
  void require_convertible(const ColumnInfo& column, Type from, Type to) const;
  std::string get_stored_name(const ColumnInfo& column, std::uint64_t raw,
                              const ValueType& type) const;
  /// Returns the name by which `value` is stored, or nothing if it is stored as it is.
  std::optional<std::string> get_written_name(const ColumnInfo& column, const ValueType& type,
                                              const layout::Datum& value) const;

  const TableInfo& table_;
  const EnumNames* current_names_;
  const Definition& game_;
  StringPool& strings_;
};

}  // namespace mka::attached
