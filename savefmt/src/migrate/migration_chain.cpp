#include "migrate/migration_chain.hpp"

#include <algorithm>
#include <exception>
#include <format>
#include <iterator>
#include <list>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/platform/float_mode.hpp>
#include <set>
#include <utility>

#include "migrate/start_cells.hpp"

namespace mka::migrate {
namespace {

std::string format_migration(const Migration& migration) {
  return std::format("from state version {} to {} ({})", migration.from_version,
                     migration.from_version + 1, migration.summary);
}

bool has_named_rows(const Schema& schema) {
  return std::ranges::any_of(schema.tables,
                             [](const TableInfo& table) { return !table.row_names.empty(); });
}

/// Runs `migration`, and probes it on copies of its input where it has read start values.
/// The input is copied first, as only the run, which overwrites it, shows whether a probe is
/// needed.
void apply_and_resolve(OldState& old, const Migration& migration) {
  if (!has_named_rows(old.rules.schema) && !has_named_rows(old.state.schema())) {
    apply_migration(old, migration, {});
    return;
  }
  Snapshot input_state = old.state;
  Notes ignored_notes;
  const OldState input(old, input_state, ignored_notes);
  MigrationRun run{migration.summary, apply_migration(old, migration, {}), {}, {}};
  for (const auto& declared : old.usage.declared_rows) run.declared_tables.insert(declared.first);
  run.run_probe = [&](Probe probe) -> std::optional<MigrationTrace> {
    Snapshot state = input_state;
    OldState copy(input, state, ignored_notes);
    try {
      return apply_migration(copy, migration, std::move(probe));
    } catch (const std::exception&) {
      return std::nullopt;
    }
  };
  resolve_start_cells(old.start_tracker, run);
  apply_start_values(old, StartPass::before_access);
  old.removed_rows.end_migration(old.state, old.start_tracker, old.notes);
}

}  // namespace

void MigrationChain::run_migration(OldState& old, std::size_t migration) const {
  const std::string name = format_migration(migrations_[migration]);
  try {
    const DefaultFloatMode float_mode;
    old.usage = {};
    apply_and_resolve(old, migrations_[migration]);
  } catch (const Error& error) {
    throw Error(ErrorKind::game, std::format("the migration {} failed: {}", name, error.cause()),
                error.next());
  } catch (const std::exception& error) {
    throw Error(ErrorKind::game, std::format("the migration {} failed: {}", name, error.what()));
  }
  old.notes.push_back("migrated " + name);
}

void MigrationChain::run_migrations(OldState& old) {
  const auto& all = definition_.migrations;
  const std::uint32_t version = old.state.identity().state_version;
  migrations_ = {std::ranges::lower_bound(all, version, {}, &Migration::from_version), all.end()};
  if (!migrations_.empty() && has_named_rows(definition_.schema)) input_ = old.state;
  for (std::size_t migration = 0; migration < migrations_.size(); ++migration) {
    for (const TableInfo& table : definition_.schema.tables) {
      if (!table.row_names.empty()) add_alternatives(old, migration, table);
    }
    run_migration(old, migration);
    usages_.push_back(std::move(old.usage));
  }
}

void MigrationChain::add_alternatives(const OldState& old, std::size_t migration,
                                      const TableInfo& table) {
  const auto stored = old.state.schema().find(table.name);
  std::span<const std::string> stored_names;
  if (stored) stored_names = old.state.schema().tables[*stored].row_names;
  if (stored && stored_names.size() != old.state.rows(*stored)) return;
  std::set<std::string> visible_names;
  for (const std::string& name : stored_names) {
    if (!old.start_tracker.is_hidden(NamedRow{table.name, name})) visible_names.insert(name);
  }
  const std::set<std::string> current_names(table.row_names.begin(), table.row_names.end());
  Alternative addition{migration, RowChange::addition, table.name};
  Alternative temporary{migration, RowChange::temporary_addition, table.name};
  Alternative removal{migration, RowChange::removal, table.name};
  for (const std::string& name : visible_names) {
    if (!current_names.contains(name) && !old.removed_rows.is_retired({table.name, name}))
      removal.row_names.push_back(name);
  }
  for (const std::string& name : table.row_names) {
    if (visible_names.insert(name).second) addition.row_names.push_back(name);
  }
  for (const RowSuccessor& replacement : definition_.row_replacements) {
    if (replacement.table == table.name && visible_names.insert(replacement.old_name).second)
      temporary.row_names.push_back(replacement.old_name);
  }
  for (Alternative* alternative : {&temporary, &removal, &addition}) {
    if (!alternative->row_names.empty()) alternatives_.push_back(std::move(*alternative));
  }
}

bool MigrationChain::is_possible(const Alternative& alternative,
                                 const std::string& row_name) const {
  const NamedRow row{alternative.table, row_name};
  for (const RowUsage& usage : std::span(usages_).subspan(alternative.migration)) {
    const auto declared = usage.declared_rows.find(row.table);
    const bool is_declared = declared != usage.declared_rows.end();
    const bool is_listed = is_declared && declared->second.contains(row_name);
    if (alternative.change == RowChange::removal) {
      if (is_listed || usage.requested_rows.contains(row)) return false;
    } else if (alternative.change == RowChange::addition ? is_declared && !is_listed
                                                         : usage.missing_rows.contains(row)) {
      return false;
    }
  }
  return std::ranges::none_of(options_.replace, [&](const RowSuccessor& replacement) {
    return replacement.table == row.table && replacement.old_name == row_name;
  });
}

void MigrationChain::change_rows(OldState& old, Alternative& alternative) const {
  const std::string& table = alternative.table;
  if (alternative.change != RowChange::removal)
    return old.reveal_rows(table, alternative.row_names);
  const std::set<std::string> removed(alternative.row_names.begin(), alternative.row_names.end());
  const auto remaining =
      old.retire_rows(table, alternative.row_names, [&](const std::string& name) {
        return !removed.contains(name) && !old.removed_rows.is_retired({table, name});
      });
  std::erase_if(alternative.row_names,
                [&](const std::string& name) { return std::ranges::contains(remaining, name); });
}

/// A copy of the chain's state, to which an alternative has been applied.
struct MigrationChain::Branch {
  Branch(const OldState& source, Alternative& applied)
      : alternative(&applied), state(source.state), old(source, state, notes) {}

  Alternative* alternative;
  Snapshot state;
  Notes notes;
  OldState old;
};

void MigrationChain::add_branch(std::list<Branch>& branches, const OldState& source,
                                Alternative& alternative) const {
  std::list<Branch> added;
  OldState& old = added.emplace_back(source, alternative).old;
  change_rows(old, alternative);
  if (alternative.row_names.empty()) return;
  const auto equivalent = std::ranges::find_if(
      branches, [&](const Branch& branch) { return are_equivalent(branch.old, old); });
  if (equivalent == branches.end()) return branches.splice(branches.end(), added);
  // The earlier migrations made no difference, so an error names this one.
  equivalent->alternative = &alternative;
  equivalent->old.start_tracker.uses.merge(old.start_tracker.uses);
  equivalent->old.start_tracker.new_column_uses.merge(old.start_tracker.new_column_uses);
}

bool MigrationChain::produces_result(Branch& branch, const Snapshot& result,
                                     std::uint32_t format) const {
  // The release that removed a temporary row would have rejected a load that discards its values.
  if (!match_named_rows(branch.old, options_).causes.empty())
    return branch.alternative->change == RowChange::temporary_addition;
  return have_equal_values(
      conform_to_schema(branch.state, format, definition_, options_, branch.notes).state, result,
      RemovedRows(definition_, options_));
}

std::optional<MigrationChain::Alternative> MigrationChain::find_differing_alternative(
    std::vector<Alternative> alternatives, const Snapshot& result, std::uint32_t format) const {
  std::optional<Alternative> last_differing;
  const auto record_difference = [&](const Alternative& alternative) {
    if (!last_differing || last_differing->migration < alternative.migration)
      last_differing = alternative;
  };
  const auto try_run = [&](const Alternative& alternative, const auto& run) {
    try {
      run();
      return true;
    } catch (const Error&) {
      record_difference(alternative);
      return false;
    }
  };
  Snapshot state = input_.value();
  Notes notes;
  OldState source(state, definition_, options_, notes);
  std::list<Branch> branches;
  auto next = alternatives.begin();
  for (std::size_t migration = 0; migration < migrations_.size(); ++migration) {
    if (next != alternatives.end() && next->migration == migration) {
      try_run(*next, [&] { add_branch(branches, source, *next); });
      ++next;
    }
    if (next != alternatives.end()) run_migration(source, migration);
    for (auto branch = branches.begin(); branch != branches.end();) {
      const bool is_applied =
          try_run(*branch->alternative, [&] { run_migration(branch->old, migration); });
      branch = is_applied ? std::next(branch) : branches.erase(branch);
    }
  }
  for (Branch& branch : branches) {
    try_run(*branch.alternative, [&] {
      if (!produces_result(branch, result, format)) record_difference(*branch.alternative);
    });
  }
  return last_differing;
}

void MigrationChain::require_unique_result(const Snapshot& result, std::uint32_t format) const {
  std::map<std::pair<std::string, RowChange>, std::vector<Alternative>> alternatives_by_change;
  for (Alternative alternative : alternatives_) {
    const RowUsage& usage = usages_[alternative.migration];
    const auto& observed_tables =
        alternative.change == RowChange::removal ? usage.accessed_tables : usage.enumerated_tables;
    if (usage.declared_rows.contains(alternative.table) ||
        !observed_tables.contains(alternative.table)) {
      continue;
    }
    std::erase_if(alternative.row_names,
                  [&](const std::string& name) { return !is_possible(alternative, name); });
    if (alternative.row_names.empty()) continue;
    auto& alternatives = alternatives_by_change[{alternative.table, alternative.change}];
    alternatives.push_back(std::move(alternative));
  }
  // A difference is due to the last migration before which a change makes one.
  std::optional<Alternative> last;
  for (auto& entry : alternatives_by_change) {
    auto differing = find_differing_alternative(std::move(entry.second), result, format);
    if (differing && (!last || last->migration < differing->migration)) last = std::move(differing);
  }
  if (!last) return;
  throw Error(ErrorKind::incompatible,
              std::format("the result of the migration {} depends on whether {} {} {} then",
                          format_migration(migrations_[last->migration]), last->table,
                          last->change == RowChange::removal ? "had already lost" : "already had",
                          format_names(last->row_names)),
              std::format("Call declare_rows at the start of that migration, with the rows that "
                          "{} had in the release before it",
                          last->table));
}

}  // namespace mka::migrate
