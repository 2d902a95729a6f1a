#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/state/editor.hpp>
#include <optional>
#include <string>

#include "migrate/old_state.hpp"
#include "migrate/row_editor.hpp"
#include "migrate/type_changes.hpp"

namespace mka::migrate {

/// Throws `ErrorKind::game` for a fault in a migration.
[[noreturn]] void throw_migration_error(const std::string& cause);

/// Validates the types that a migration declares against those of the save, and converts keys and
/// values between the two. Each function throws if the types are incompatible.
class StoredCells {
 public:
  using Keyed = StateEditor::Keyed;

  StoredCells(OldState& old, RowEditor& rows, TypeChanges& type_changes)
      : old_(old), state_(old.state), rows_(rows), type_changes_(type_changes) {}

  /// Returns whether the second key of the keyed `table` is the game's, and not a position.
  bool has_own_key(std::size_t table) const;
  void require_keyed_table(std::size_t table) const;
  /// Gives a new `table` the types of `keyed`, as those of the migration's release may differ from
  /// the current ones.
  void copy_declared_types(std::size_t table, const Keyed& keyed);
  /// Returns `table`, or its staging table if that has the types of `keyed`.
  std::size_t select_typed_table(std::size_t table, const Keyed& keyed, bool is_write);

  /// Returns the stored cell as a value of `declared`.
  std::uint64_t decode_cell(ColumnRef column, const ColumnInfo& declared, std::size_t row) const;
  /// Returns the value of an entry, which is 0 for a flag.
  std::uint64_t decode_value(std::size_t table, const Keyed& keyed, std::size_t row) const;
  std::optional<std::uint64_t> find_value(std::size_t table, const Keyed& keyed, RowKey key);
  /// Returns `raw`, a value of `declared`, as `column` stores it. Both may widen the column.
  std::uint64_t encode_declared_cell(ColumnRef column, const ColumnInfo& declared,
                                     std::uint64_t raw);
  std::uint64_t encode_key(std::size_t table, const Keyed& keyed, std::uint64_t key);

 private:
  const TableInfo& get_table_info(std::size_t table) const { return state_.schema().tables[table]; }
  void require_compatible(ColumnRef column, const ColumnInfo& declared) const;

  OldState& old_;
  Snapshot& state_;
  RowEditor& rows_;
  TypeChanges& type_changes_;
};

}  // namespace mka::migrate
