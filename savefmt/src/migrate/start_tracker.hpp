#pragma once

#include <cstdint>
#include <map>
#include <mka/definition.hpp>
#include <optional>
#include <set>
#include <string>

#include "migrate/cell_address.hpp"
#include "migrate/migration_trace.hpp"

namespace mka::migrate {

/// Tracks the named rows and their columns that a save lacks, through a chain of migrations.
///
/// Only the current start routines exist, so such a row gets values that are in the current units
/// already, whichever release added it. Such a *start cell* must not be converted again, whereas a
/// cell that a migration has *assigned* is in that migration's units, like the saved ones. A new
/// row is *hidden* from loops until a migration declares it or requests it by name.
///
/// The tracker records each migration's accesses in a trace, from which `resolve_start_cells`
/// decides which writes assign their cell.
class StartTracker {
 public:
  explicit StartTracker(const Definition& definition) : definition_(definition) {}

  void add_row(const NamedRow& row) { is_hidden_by_row_.try_emplace(row, true); }
  /// `column_path` is as `CellKey::get_column_path` returns it.
  void add_column(const std::string& column_path) { new_columns_.insert(column_path); }
  /// Returns whether `row` was hidden.
  bool reveal_row(const NamedRow& row);
  void assign_cell(const CellKey& cell) { assigned_cells_.insert(cell); }
  /// Records whether the stored type of `cell` can hold its start value.
  void set_representable(const CellKey& cell, bool is_representable);

  bool has_new_rows() const { return !is_hidden_by_row_.empty(); }
  bool is_new_row(const NamedRow& row) const { return is_hidden_by_row_.contains(row); }
  bool is_hidden(const NamedRow& row) const;
  /// Returns whether loops skip `cell`, as it belongs to a hidden row and to no introduced one.
  bool is_hidden(const CellAddress& cell) const;
  bool is_new_column(const std::string& column_path) const {
    return new_columns_.contains(column_path);
  }
  /// Returns the first new row that `cell` belongs to, or null.
  const NamedRow* find_new_row(const CellAddress& cell) const;
  /// Returns whether `cell` belongs to a new row, and is neither assigned nor just written.
  bool is_start_cell(const CellAddress& cell) const;
  /// Returns whether `cell` is a start cell, or is in a new column of named rows and not assigned.
  bool requires_start_value(const CellAddress& cell) const;
  /// Returns whether `other` has the same new rows, hidden rows, new columns and assigned cells.
  bool has_same_start_cells(const StartTracker& other) const;

  void begin_migration(Probe probe);
  /// Returns the migration's trace. Each start cell that it wrote is a start cell again.
  MigrationTrace end_migration();
  MigrationTrace& get_trace() { return trace_; }
  const Probe& get_probe() const { return probe_; }

  /// While it is set, writes assign the cells that need a start value, and skip all others.
  void set_declaring(bool is_declaring);
  bool is_declaring() const { return is_declaring_; }
  bool is_skipped_declaration(const CellAddress& cell) const;

  void record_request(const NamedRow& row);
  /// Returns the value for the migration: `raw`, unless the probe replaces it. An entry that
  /// doesn't exist has no `raw`.
  std::optional<std::uint64_t> record_read(const CellAddress& cell, const ColumnInfo& column,
                                           std::optional<std::uint64_t> raw);
  /// Returns whether to make the write.
  bool record_write(const CellAddress& cell, const CellWrite& write);
  /// Returns whether to keep `value`, which raw access has written to the start cell `cell`.
  bool record_raw_change(const CellAddress& cell, std::uint64_t value);

  /// A start cell whose current start value a migration has used.
  struct Use {
    CellAddress cell;
    bool is_zero = false;
    std::string migration_summary;
  };
  std::map<CellKey, Use> uses;
  /// The cells of new columns that a migration has used as zero, each with its summary.
  std::map<CellKey, std::string> new_column_uses;

 private:
  StartValue classify_start_value(const CellAddress& cell, bool is_zero) const;
  bool is_requested(const CellAddress& cell) const;
  bool is_uniform(const CellAddress& cell) const;
  void record_saved_read(const CellAddress& cell, TypedValue value);
  bool record_new_column_write(const CellAddress& cell, bool is_zero);

  const Definition& definition_;
  std::map<NamedRow, bool> is_hidden_by_row_;
  std::set<std::string> new_columns_;
  std::set<CellKey> assigned_cells_;
  std::set<CellKey> unrepresentable_cells_;

  // The rest is for the current migration.
  Probe probe_;
  MigrationTrace trace_;
  std::set<std::string> filled_columns_;
  bool is_declaring_ = false;
  std::set<CellKey> declared_cells_;
};

}  // namespace mka::migrate
