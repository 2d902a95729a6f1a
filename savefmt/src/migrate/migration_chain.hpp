#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mka/definition.hpp>
#include <mka/save/load_game.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "migrate/old_state.hpp"

namespace mka::migrate {

/// Runs the migrations that a save has not had, and checks that skipping releases is harmless.
///
/// A game doesn't say which release added or removed a named row. The load assumes each such change
/// to be as late as possible. Then, for each migration that could have seen the change, it runs the
/// chain again with the change made before that migration. All runs must give the same state.
/// The runs for one change advance together, and merge where their states are equivalent. So
/// migrations that don't depend on the change share one run.
class MigrationChain {
 public:
  MigrationChain(const Definition& definition, const LoadOptions& options)
      : definition_(definition), options_(options) {}

  void run_migrations(OldState& old);
  /// Throws unless every other order of the row changes gives `result` too. `format` is the save's.
  void require_unique_result(const Snapshot& result, std::uint32_t format) const;

 private:
  enum class RowChange : std::uint8_t {
    addition,
    temporary_addition,  ///< Of rows that neither the save nor the game has.
    removal,
  };
  /// Changes to the rows of `table`, made before the migration with the index `migration`.
  struct Alternative {
    std::size_t migration = 0;
    RowChange change = RowChange::addition;
    std::string table;
    std::vector<std::string> row_names = {};
  };
  struct Branch;

  void add_alternatives(const OldState& old, std::size_t migration, const TableInfo& table);
  void run_migration(OldState& old, std::size_t migration) const;
  /// Returns whether the migrations' declarations and requests allow `row_name` to change then.
  bool is_possible(const Alternative& alternative, const std::string& row_name) const;
  /// Makes the changes, and removes the names of those that can't be made without a loss.
  void change_rows(OldState& old, Alternative& alternative) const;
  /// Applies `alternative` to a copy of `source`, and adds that unless an equivalent branch exists.
  void add_branch(std::list<Branch>& branches, const OldState& source,
                  Alternative& alternative) const;
  /// Completes the load of `branch`, and returns whether its state equals `result`.
  bool produces_result(Branch& branch, const Snapshot& result, std::uint32_t format) const;
  /// Returns the last of `alternatives` with which the load fails or differs from `result`. They
  /// are one kind of change to one table, in the order of their migrations.
  std::optional<Alternative> find_differing_alternative(std::vector<Alternative> alternatives,
                                                        const Snapshot& result,
                                                        std::uint32_t format) const;

  const Definition& definition_;
  const LoadOptions& options_;
  std::span<const Migration> migrations_;
  std::optional<Snapshot> input_;
  std::vector<RowUsage> usages_;  // For each migration.
  std::vector<Alternative> alternatives_;
};

}  // namespace mka::migrate
