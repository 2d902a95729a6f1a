#include "rules/chains.hpp"

#include <algorithm>

// A chain is a sequence of fused systems: all of them run on one batch before the next batch
// starts.
//
// A system that joins a chain runs early, in the stage of the chain's first system. The result is
// unchanged if, among the systems that it overtakes, it conflicts only with members of the chain,
// and only on columns in which both access just the batch's own rows.
//
// A chain over a grouped table can end in systems over its groups. Each processes the groups that
// lie entirely in the batch, and defers a group that extends into the next batch to its own stage.
// Because of these deferred groups, no system over the rows may follow it.

namespace mka {
namespace {

bool has_common_column(const std::vector<ColumnRef>& a, const std::vector<ColumnRef>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

bool has_access_conflict(const AccessSet& a, const AccessSet& b) {
  return has_common_column(a.writes, b.reads) || has_common_column(a.writes, b.writes) ||
         has_common_column(a.reads, b.writes);
}

/// Returns whether `system` can run on the batches of `table`, and defers no work to the end of its
/// stage. Writing a `Ref` disqualifies it, since the range check runs between stages.
bool can_run_batches(const std::string& table, const Routine& system) {
  const auto is_chainable = [&](const AccessRequirement& requirement) {
    switch (requirement.access) {
      case AccessKind::write:
      case AccessKind::write_some:
        return requirement.type && *requirement.type != Type::ref;
      case AccessKind::groups:
      case AccessKind::own_groups:
        return requirement.table == table;
      default:
        return !requires_outbox(requirement.access);
    }
  };
  const bool has_own_groups = std::ranges::contains(system.requirements, AccessKind::own_groups,
                                                    &AccessRequirement::access);
  return system.role == Role::system && !table.empty() &&
         (system.table == table || has_own_groups) && system.every != Every::month &&
         system.batch_rows == 0 && std::ranges::all_of(system.requirements, is_chainable);
}

bool reads_outside_batch(const Rules& rules, const Routine& reader, const AccessSet& writer) {
  return std::ranges::any_of(reader.requirements, [&](const AccessRequirement& requirement) {
    return requirement.access == AccessKind::read &&
           std::ranges::contains(writer.writes,
                                 rules.schema.column_named(requirement.table, requirement.name));
  });
}

bool can_join_chain(const Rules& rules, const Plan& plan, const std::vector<std::size_t>& chain,
                    std::size_t system) {
  const Routine& routine = rules.routines[system];
  const AccessSet& access_set = plan.access_sets[system];
  const std::string& table = rules.routines[chain[0]].table;
  const std::size_t last_stage = plan.access_sets[chain.back()].stage;
  if (!can_run_batches(table, routine) || access_set.stage < last_stage) return false;
  const bool is_over_groups = routine.table != table;
  const bool ends_over_groups = rules.routines[chain.back()].table != table;
  if (ends_over_groups && !is_over_groups) return false;
  // Deferred groups need a stage in which all their rows are already processed.
  if (is_over_groups && !ends_over_groups && access_set.stage == last_stage) return false;
  for (std::size_t earlier = 0; earlier < system; ++earlier) {
    const AccessSet& other = plan.access_sets[earlier];
    if (rules.routines[earlier].role != Role::system ||
        other.stage < plan.access_sets[chain[0]].stage || !has_access_conflict(other, access_set)) {
      continue;
    }
    if (!std::ranges::binary_search(chain, earlier) || reads_outside_batch(rules, routine, other) ||
        reads_outside_batch(rules, rules.routines[earlier], access_set)) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::vector<std::vector<std::size_t>> find_chains(const Rules& rules, const Plan& plan) {
  std::vector<std::vector<std::size_t>> chains;
  for (std::size_t system = 0; system < rules.routines.size(); ++system) {
    const Routine& routine = rules.routines[system];
    const auto chain = std::ranges::find_if(
        chains, [&](const auto& members) { return can_join_chain(rules, plan, members, system); });
    if (chain != chains.end()) {
      chain->push_back(system);
    } else if (can_run_batches(routine.table, routine)) {
      chains.push_back({system});
    }
  }
  std::erase_if(chains, [](const auto& members) { return members.size() == 1; });
  return chains;
}

}  // namespace mka
