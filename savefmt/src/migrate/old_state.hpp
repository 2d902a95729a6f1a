#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mka/error.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "migrate/migrate.hpp"
#include "migrate/removed_rows.hpp"
#include "migrate/start_tracker.hpp"

namespace mka::migrate {

/// How one migration depends on the rows of named tables.
struct RowUsage {
  std::set<std::string> enumerated_tables;  ///< It loops over their rows, or over entries for them.
  std::set<std::string> accessed_tables;    ///< It uses their rows, or references to them.
  std::map<std::string, std::set<std::string>> declared_rows;  ///< By table.
  std::set<NamedRow> requested_rows;
  std::set<NamedRow> missing_rows;  ///< It has searched for them, and found none.
};

/// A save's state during migration. Missing tables, columns and rows are appended on first use, so
/// that no index changes before `match_named_rows`.
class OldState {
 public:
  OldState(Snapshot& stored, const Definition& game, const LoadOptions& options, Notes& load_notes)
      : state(stored),
        rules(game),
        notes(load_notes),
        start_tracker(game),
        removed_rows(game, options) {}
  /// Continues from `source` with `state_copy`, which is a copy of its state.
  OldState(const OldState& source, Snapshot& state_copy, Notes& copy_notes)
      : state(state_copy),
        rules(source.rules),
        notes(copy_notes),
        start_tracker(source.start_tracker),
        removed_rows(source.removed_rows),
        adopted_tables(source.adopted_tables),
        new_game_(source.new_game_) {}

  Snapshot& state;
  const Definition& rules;
  Notes& notes;
  StartTracker start_tracker;
  RemovedRows removed_rows;
  RowUsage usage;  ///< Of the current migration.

  /// Returns the stored table or column. A missing table is added as the current game defines it,
  /// and a missing column as `info`.
  std::size_t get_or_add_table(std::string_view name);
  ColumnRef get_or_add_column(std::size_t table, const ColumnInfo& info);

  /// Copies the current row names to each fixed table that was saved without names and has the same
  /// row count.
  void adopt_names();
  /// The tables that `adopt_names` has named.
  std::vector<std::string> adopted_tables;
  /// Appends the named rows that only the current game has, with their start values.
  void add_new_rows();
  /// Appends a row that a later release than the save's added, and the game has removed since.
  void add_intermediate_row(std::size_t table_index, const std::string& name);
  /// Appends the rows in `names` that the table lacks, and lets loops see all rows in `names`.
  void reveal_rows(const std::string& table_name, const std::vector<std::string>& names);
  /// Retires each row in `names` to its first successor that `is_present`, or removes it if it has
  /// none. Returns the names for which that would lose a value or leave a reference dangling.
  std::vector<std::string> retire_rows(const std::string& table_name,
                                       std::vector<std::string> names,
                                       const std::function<bool(const std::string&)>& is_present);
  /// Retires the rows that neither the game nor `listed` has, and throws if one can't be retired.
  void retire_unlisted_rows(const std::string& table_name, const std::set<std::string>& listed);
  /// Runs after the last migration: adds the remaining rows and the new columns of named rows with
  /// their start values, and converts empty tables to their current types.
  void add_new_content();
  /// Returns whether `column_ref` contains only zeros and start values, so that replacing it loses
  /// nothing.
  bool has_only_start_values(ColumnRef column_ref) const;
  /// Returns a new game with the save's seed, which is created on first use.
  const StateView& get_new_game();

 private:
  void append_named_rows(std::size_t table_index, std::span<const std::string> names);
  void add_named_columns(const TableInfo& current);
  void adopt_current_types(const TableInfo& current);

  // Copies share it, whichever of them creates it.
  std::shared_ptr<std::unique_ptr<Simulation>> new_game_ =
      std::make_shared<std::unique_ptr<Simulation>>();
};

enum class StartPass : std::uint8_t {
  before_access,     ///< Writes the start cells.
  after_raw_access,  ///< Like `before_access`, but the start tracker may retain a changed cell.
  last,  ///< Also fills new columns, and throws if a start value doesn't fit its column.
};

/// Copies the cells, array elements, variables and links of new rows from a new game, unless a
/// migration has assigned them. Ids of dynamic tables are omitted, because they would identify
/// other entities. `table` and `column` restrict the copy if they are not empty.
void apply_start_values(OldState& old, StartPass pass, std::string_view table = {},
                        std::string_view column = {});

/// The reasons why named rows cannot be matched, and the suggested action.
struct RowProblems {
  Notes causes = {};
  NextStep next = {};
};

/// Reorders each named table to the current game's rows, and renumbers all references to it.
RowProblems match_named_rows(OldState& old, const LoadOptions& options);

/// Runs one of the game's migrations. The start cells that it has written keep their new values
/// until the next `apply_start_values`.
MigrationTrace apply_migration(OldState& old, const Migration& migration, Probe probe);

/// Returns whether two states have the same tables, columns and values, apart from the cells of the
/// rows that `removed_rows` has retired. Tables, columns and text may be in another order.
bool have_equal_values(const Snapshot& first, const Snapshot& second,
                       const RemovedRows& removed_rows);
/// Returns whether the remaining migrations give the same result for `first` and `second`.
bool are_equivalent(const OldState& first, const OldState& second);

}  // namespace mka::migrate
