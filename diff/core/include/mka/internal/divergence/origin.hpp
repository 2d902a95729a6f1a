#pragma once

#include <cstddef>
#include <mka/diff/desync.hpp>
#include <mka/simulation.hpp>
#include <span>
#include <vector>

namespace mka::diff {

/// Sets `upstream_columns` of each column of `desync`, and sorts the likeliest origin first.
/// `called` has the access sets of the step's invocations, in order. If it is empty, only
/// dependencies in the schema count.
void order_columns_by_origin(const Schema& schema, std::span<const AccessSet* const> called,
                             Desync& desync);

/// Returns whether a routine may write `column`, or change it by creating or deleting rows.
bool can_change(const Schema& schema, const AccessSet& access_set, ColumnRef column);
bool can_change(const Schema& schema, const RoutineInfo& routine, ColumnRef column);

/// Returns the routines that can change `column` in a step or, if `at_start`, in the start of a new
/// game.
std::vector<RoutineLabel> list_possible_writers(const Simulation& world, ColumnRef column,
                                                bool at_start);

RoutineLabel make_routine_label(const RoutineInfo& routine);
/// Returns the labels of the systems among `routines`, in stage order.
std::vector<RoutineLabel> list_system_labels(const std::vector<RoutineInfo>& routines);

/// Moves the first column that is not a generator, if there is one, to the front of `desync`.
void demote_generators(const Schema& schema, Desync& desync);

}  // namespace mka::diff
