#include <algorithm>
#include <format>
#include <mka/detail/save/newest.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/state_mismatch.hpp>
#include <mka/save/load_game.hpp>
#include <utility>

#include "mid_step.hpp"
#include "migrate/migration_chain.hpp"
#include "migrate/numberings.hpp"
#include "migrate/old_state.hpp"
#include "migrate/written_back.hpp"

namespace mka {
namespace {

bool is_loadable_unchanged(const Save& save, const Definition& rules) {
  return save.identity().state_version == rules.identity.state_version &&
         !find_state_mismatch(save, rules) && !migrate::has_other_dimensions(save, rules);
}

/// Returns whether the game declares names for numbers that `stored` has no names for.
bool requires_former_names(const Schema& stored, const Definition& rules) {
  if (rules.former_numberings.empty()) return false;
  Schema named = stored;
  migrate::Notes ignored;
  migrate::match_subscripts(named, rules, ignored);
  migrate::apply_value_names(named, rules, ignored);
  return find_schema_mismatch(named, rules).has_value();
}

/// Returns whether `schema` has `name`, which is "TABLE" or "TABLE.COLUMN".
bool has_table_or_column(const Schema& schema, std::string_view name) {
  // Both may be paths with dots in them.
  return std::ranges::any_of(schema.tables, [&](const TableInfo& table) {
    if (!name.starts_with(table.name + ".")) return name == table.name;
    const std::string_view column = name.substr(table.name.size() + 1);
    return table.find(column) || !find_array_columns(table, column).empty();
  });
}

void require_droppable(const Schema& stored, const Definition& rules, const LoadOptions& options) {
  for (const std::string& name : options.drop) {
    if (has_table_or_column(rules.schema, name)) {
      throw Error(ErrorKind::usage,
                  std::format("{} cannot be dropped, as the game still has it", name),
                  "Drop only tables and columns that the load error lists");
    }
    if (has_table_or_column(stored, name)) continue;
    throw Error(ErrorKind::usage, std::format("it has no '{}' to drop", name),
                {"See which tables and columns it has", Advice::list_contents});
  }
}

/// Loads a save whose schema is the game's.
LoadedGame load_unchanged(const Definition& rules, const Save& save, const LoadOptions& options,
                          migrate::Notes notes) {
  require_droppable(save.schema(), rules, options);
  auto world = rules.load(save, options.world);
  if (world->fingerprint() == save.fingerprint())
    return {std::move(world), std::move(notes), false};
  save.verify(world->workers());
  if (is_lossy(save.get_heading())) {
    // Recovery treats the game's containers as rows, and does not know their sort order.
    notes.emplace_back("the game rearranged the salvaged state while loading it");
    migrate::check_salvaged_load(save, save.schema(), {}, *world, notes);
  } else {
    migrate::require_written_back(save, save.schema(), {}, *world);
    migrate::require_derived_order(save, rules, *world, notes);
  }
  return {std::move(world), std::move(notes), true};
}

LoadedGame load_migrated(const Definition& rules, const Save& save, const LoadOptions& options,
                         migrate::Notes notes) {
  // Verify first, or the migration would report corruption as an incompatibility.
  Snapshot state;
  Workers workers(options.world.threads);
  save.verify(workers);
  state.assign(save, workers);
  require_valid_state(state);
  migrate::apply_renames(state, rules, notes);
  migrate::match_array_layouts(state, rules, notes);
  migrate::apply_value_names(state.edit_schema(), rules, notes);
  migrate::note_unchecked_numberings(state.schema(), save.get_heading().format, rules, notes);
  migrate::OldState old(state, rules, options, notes);
  migrate::MigrationChain chain(rules, options);
  chain.run_migrations(old);
  require_droppable(state.schema(), rules, options);
  if (const auto problems = migrate::match_named_rows(old, options); !problems.causes.empty()) {
    throw migrate::make_incompatibility_error(save.identity(), rules.identity, problems.causes,
                                              problems.next);
  }
  migrate::Problems problems;
  migrate::check_array_layouts(state, rules, problems);
  migrate::check_subscript_counts(state.schema(), rules, problems);
  migrate::check_unnamed_values(state, save.schema(), save.get_heading().format, rules, problems);
  auto new_rows = migrate::match_array_rows(state, rules, notes, problems);
  problems.throw_if_any(save.identity(), rules.identity);
  const Schema stored = state.schema();
  auto [conformed, unset] = migrate::conform_to_schema(
      std::exchange(state, {}), save.get_heading().format, rules, options, notes);
  chain.require_unique_result(conformed, save.get_heading().format);
  for (auto& [table, is_new] : new_rows)
    unset.tables[rules.schema.table_named(table)] = std::move(is_new);
  auto world = rules.load_migrated(conformed, unset, options.world);
  if (is_lossy(save.get_heading())) {
    migrate::check_salvaged_load(conformed, stored, unset, *world, notes);
  } else {
    migrate::require_written_back(conformed, stored, unset, *world);
  }
  return {std::move(world), std::move(notes), true};
}

LoadedGame load_or_migrate(const Definition& rules, const Save& save, const LoadOptions& options) {
  rules.require_load_support("continuing from a save");
  if (save.is_in_mid_step()) throw make_mid_step_error(save.get_heading());
  migrate::Notes notes;
  migrate::require_loadable_identity(save.identity(), rules.identity, options, notes);
  if (!options.replace.empty() || !is_loadable_unchanged(save, rules) ||
      (!options.is_keyframe && requires_former_names(save.schema(), rules))) {
    return load_migrated(rules, save, options, std::move(notes));
  }
  if (!options.is_keyframe) {
    migrate::Problems problems;
    migrate::check_unnamed_values(save, save.schema(), save.get_heading().format, rules, problems);
    problems.throw_if_any(save.identity(), rules.identity);
    migrate::note_unchecked_numberings(save.schema(), save.get_heading().format, rules, notes);
  }
  return load_unchanged(rules, save, options, std::move(notes));
}

}  // namespace

LoadedGame load_game(const Definition& game, const Save& save, const LoadOptions& options) {
  try {
    return load_or_migrate(game, save, options);
  } catch (const Error& error) {
    throw error.with_file(save.get_name());
  }
}

LoadedGame load_game(const Catalog& catalog, const Save& save, const LoadOptions& options) {
  try {
    Identity requested = save.identity();
    requested.uses_format2_rules = false;
    for (const std::string& name : options.drop_mods) {
      if (std::erase_if(requested.mods, [&](const ModInfo& mod) { return mod.name == name; }) ==
          0) {
        throw Error(ErrorKind::usage, std::format("it has no mod '{}' to drop", name),
                    {"See which mods it has", Advice::list_contents});
      }
    }
    for (const std::string& name : options.accept_mods) {
      if (std::ranges::contains(requested.mods, name, &ModInfo::name)) continue;
      requested.mods.emplace_back().name = name;
    }
    std::shared_ptr<const Definition> rules = catalog.define(requested);
    for (const std::string& name : options.accept_mods) {
      if (std::ranges::contains(rules->identity.mods, name, &ModInfo::name)) continue;
      throw Error(ErrorKind::usage, std::format("there is no mod '{}' to accept", name),
                  {"Provide its directory", Advice::give_mods});
    }
    return load_or_migrate(*rules, save, options);
  } catch (const Error& error) {
    throw error.with_file(save.get_name());
  }
}

}  // namespace mka
