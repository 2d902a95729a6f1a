// The analysis of a divergence has four stages. Each uses the results of those before it.
//
// 1. Find the columns that differ, and their cells: from both states or their change logs, or
//    else by recovering the recorded values from hashes and parities.
// 2. Order the columns so that the likeliest origin is first.
// 3. Find the writer of the origin from the runs' step digests or histories, which may correct that
//    order. A replay can also test whether an external write before the step explains the
//    difference.
// 4. If no writer is proven, list the routines that may have written the origin.

#include <mka/internal/divergence/analysis.hpp>

#include <algorithm>
#include <cassert>
#include <mka/internal/divergence/call_sites.hpp>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/external_write.hpp>
#include <mka/internal/divergence/origin.hpp>
#include <mka/internal/divergence/recovery.hpp>
#include <mka/internal/divergence/single_cell_recovery.hpp>
#include <mka/internal/divergence/writers.hpp>
#include <ranges>
#include <set>
#include <utility>

namespace mka::diff {
namespace {

void recover_recorded_cells(const DivergenceInputs& inputs, Desync& desync) {
  const Simulation& world = inputs.player->world();
  set_keyed_chunk_rows(world, desync);
  recover_single_cells(world, *inputs.digests[0], desync);
  if (!inputs.step_digests) return;
  std::set<std::size_t> tables;
  for (const DifferingColumn& column : desync.columns) tables.insert(column.column_ref.table);
  for (const std::size_t table : tables) {
    const auto recover =
        inputs.schema.tables[table].is_keyed() ? recover_keyed_rows : recover_dense_cells;
    recover(world, *inputs.digests[0], *inputs.step_digests, table, desync);
  }
}

/// Recovers the only differing cell of each column that one of `runs` has, and the other lacks.
void recover_unlogged_cells(const DivergenceInputs& inputs, const std::array<LoggedRun, 2>& runs,
                            Desync& desync) {
  Workers caller(1);
  for (DifferingColumn& column : desync.columns) {
    const TableInfo& table = inputs.schema.tables[column.column_ref.table];
    const auto has_cells = [&](std::size_t run, std::size_t index) {
      return !std::ranges::binary_search(runs[run].missing_columns,
                                         ColumnRef{column.column_ref.table, index});
    };
    const std::size_t run = has_cells(0, column.column_ref.column) ? 0 : 1;
    const bool has_keys = std::ranges::all_of(std::views::iota(std::size_t{0}, table.keys),
                                              [&](std::size_t key) { return has_cells(run, key); });
    if (table.is_keyed() || !has_keys || !has_cells(run, column.column_ref.column) ||
        has_cells(1 - run, column.column_ref.column))
      continue;
    recover_single_dense_cell(*runs[run].state, *inputs.digests[run], *inputs.digests[1 - run],
                              caller, column);
    if (run == 0 && !column.cells.empty()) std::ranges::reverse(column.cells[0].values);
  }
}

/// Returns whether it compared two complete states.
bool find_differing_cells(const DivergenceInputs& inputs, Desync& desync) {
  const auto [first, second] = inputs.digests;
  if (first == nullptr) return false;
  if (inputs.states[0] != nullptr) {
    compare_states(inputs.states, *first, *second, desync);
    return true;
  }
  compare_digests(inputs.schema, *first, *second, ChunkHashes::tags, desync);
  const bool has_all_cells =
      inputs.logged_runs && std::ranges::all_of(*inputs.logged_runs, [](const LoggedRun& run) {
        return run.missing_columns.empty();
      });
  if (has_all_cells) return false;
  if (inputs.player != nullptr) {
    if (auto columns = compare_with_keyframe(*inputs.player, desync.notes)) {
      desync.columns = std::move(*columns);
      return true;
    }
    recover_recorded_cells(inputs, desync);
  } else if (inputs.logged_runs) {
    recover_unlogged_cells(inputs, *inputs.logged_runs, desync);
  }
  if (inputs.step_digests)
    estimate_cell_counts(inputs.schema, *first, *inputs.step_digests, desync);
  return false;
}

/// Aligns the rows of an attached game if one run has all its cells, and the other lacks some.
void align_partly_known_rows(const DivergenceInputs& inputs, Desync& desync) {
  if (!desync.is_attached || !inputs.step_digests || desync.columns.empty()) return;
  const auto& runs = inputs.logged_runs;
  if (runs && (*runs)[0].missing_columns.empty() != (*runs)[1].missing_columns.empty()) {
    const std::size_t known_run = (*runs)[0].missing_columns.empty() ? 0 : 1;
    align_recovered_rows(*(*runs)[known_run].state, known_run, &(*runs)[1 - known_run],
                         inputs.digests, *inputs.step_digests, desync);
  } else if (!runs && inputs.player != nullptr) {
    align_recovered_rows(inputs.player->world(), 1, nullptr, inputs.digests, *inputs.step_digests,
                         desync);
  }
}

void order_differing_columns(const DivergenceInputs& inputs, Desync& desync) {
  std::vector<const AccessSet*> access_sets;
  for (const std::size_t routine : inputs.called_routines) {
    if (const auto& access_set = inputs.world->get_routines()[routine].access_set)
      access_sets.push_back(&*access_set);
  }
  order_columns_by_origin(inputs.schema, access_sets, desync);
}

/// Returns whether the origin is a value column of an entity table. A write to it through an
/// invalid pointer sets no dirty bit, and so first appears in the hash of the next routine that
/// writes nearby rows.
bool can_hide_external_write(const Schema& schema, const Desync& desync) {
  if (desync.columns.empty()) return false;
  const DifferingColumn& origin = desync.columns[0];
  const TableInfo& table = schema.tables[origin.column_ref.table];
  return table.is_entity_table() && table.is_value_column(origin.column_ref.column) &&
         !std::ranges::contains(desync.row_counts, origin.table, &DifferingRowCount::table);
}

void attribute_by_step_digests(const DivergenceInputs& inputs, StepDigestPair step_digests,
                               Desync& desync) {
  const Simulation* const world = inputs.world;
  assert(world != nullptr ? inputs.write_log && inputs.get_phase : bool{inputs.resolve_writer});
  if (is_attached_schema(inputs.schema)) {
    return world != nullptr
               ? attribute_attached_step(*world, *inputs.write_log, step_digests, desync)
               : attribute_attached_step(inputs.schema, step_digests, inputs.resolve_writer,
                                         desync);
  }
  const auto invocation = compare_writers(inputs.schema, step_digests, desync);
  if (!invocation) return;
  const StepDigest::Writer& writer = step_digests[0]->writers[*invocation];
  DivergenceSource source{.is_delivery = writer.kind == WriterKind::delivery,
                          .was_observed = false};
  if (world != nullptr) {
    const std::size_t routine = inputs.write_log->get_entries()[*invocation].routine;
    source.phase = inputs.get_phase(routine);
    source.routine = make_routine_label(world->get_routines()[routine]);
    move_columns_to_front(desync, [&](const DifferingColumn& column) {
      return can_change(inputs.schema, world->get_routines()[routine], column.column_ref);
    });
  } else {
    const std::vector<RoutineLabel> routines = inputs.resolve_writer(writer);
    if (routines.size() != 1) return;
    source.routine = routines[0];
  }
  desync.divergence_source = std::move(source);
  desync.may_be_external_write = can_hide_external_write(inputs.schema, desync);
}

void attribute_by_histories(const Schema& schema, const std::array<StepHistory, 2>& histories,
                            Desync& desync) {
  const auto invocation = attribute_columns(schema, histories, desync);
  if (!invocation || histories[0].actions.empty()) return;
  const DivergenceSource& second = histories[1].actions[*invocation];
  if (!histories[0].actions[*invocation].is_same_action(second)) return;
  DivergenceSource& source = desync.divergence_source.emplace(histories[0].actions[*invocation]);
  source.draw_counts[1] = second.draw_counts[0];
  source.trace_index = invocation;
}

/// Returns whether `writer` is the one after which the origin first differed.
bool is_first_writer(const Desync& desync, const CellWriter& writer) {
  using enum CellWriter::Kind;
  if (desync.external_write)
    return writer.kind == (desync.external_write->is_before_step ? before_step : after_step);
  const auto is_writer = [&](const RoutineLabel& routine) {
    return routine.role == writer.role && routine.name == writer.name;
  };
  if (const auto& source = desync.divergence_source)
    return source->routine && is_writer(*source->routine);
  return desync.candidates.size() == 1 && is_writer(desync.candidates[0]);
}

/// Column hashes implicate each later writer of the origin, even one that only moved its rows. If
/// every differing cell has a proven writer, those writers supersede that list.
void refine_later_writers(Desync& desync) {
  if (!desync.has_later_writers || desync.columns.empty()) return;
  const DifferingColumn& origin = desync.columns[0];
  if (origin.cells.empty() || origin.cells.size() != origin.cell_count || origin.row_order) return;
  bool has_later_writers = false;
  for (const DifferingCell& cell : origin.cells) {
    if (!cell.writer) return;
    has_later_writers = has_later_writers || !is_first_writer(desync, *cell.writer);
  }
  desync.has_later_writers = has_later_writers;
  std::erase_if(desync.notes,
                [](const DesyncNote& note) { return note.kind == NoteKind::later_writers; });
}

void list_candidate_writers(const DivergenceInputs& inputs, Desync& desync) {
  if (desync.columns.empty() || desync.external_write || !desync.candidates.empty()) return;
  const ColumnRef origin = desync.columns[0].column_ref;
  if (desync.divergence_source) {
    if (desync.divergence_source->phase == SourcePhase(OuterPhase::start))
      desync.candidates = list_possible_writers(*inputs.world, origin, true);
    return;
  }
  const std::vector<RoutineInfo>& routines = inputs.world->get_routines();
  for (std::size_t routine = 0; routine < routines.size(); ++routine) {
    // Events are not part of the state, so the other run may have handled different ones.
    const bool may_have_run = routines[routine].role == Role::event ||
                              std::ranges::contains(inputs.called_routines, routine) ||
                              std::ranges::contains(inputs.possible_routines, routine);
    if (may_have_run && can_change(inputs.schema, routines[routine], origin))
      desync.candidates.push_back(make_routine_label(routines[routine]));
  }
}

void note_replay_limits(const DivergenceInputs& inputs, Desync& desync) {
  if (desync.columns.empty()) return;
  if (!inputs.step_digests) desync.notes.push_back({NoteKind::no_detailed_digest});
  if (desync.divergence_source && desync.divergence_source->routine &&
      desync.divergence_source->routine->role == Role::event)
    desync.notes.push_back({NoteKind::other_event_possible});
  if (!desync.divergence_source && !desync.external_write && desync.candidates.empty())
    desync.notes.push_back({NoteKind::no_possible_writer});
}

/// Adds what requires the game's routines.
void complete_with_world(const DivergenceInputs& inputs, Desync& desync) {
  desync.systems = list_system_labels(inputs.world->get_routines());
  try {
    if (inputs.player != nullptr)
      test_external_writes(*inputs.player, inputs.called_routines, desync);
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::external_write_test_failed, {error.cause()}});
  }
  list_candidate_writers(inputs, desync);
  if (inputs.player != nullptr) note_replay_limits(inputs, desync);
}

}  // namespace

Desync analyze_divergence(DivergenceInputs inputs) {
  assert(inputs.world != nullptr || (inputs.called_routines.empty() && inputs.player == nullptr));
  Desync desync{.runs = std::move(inputs.runs),
                .step = inputs.step,
                .calendar = inputs.calendar,
                .mismatched_command = inputs.mismatched_command,
                .divergence_source = std::move(inputs.divergence_source),
                .notes = std::move(inputs.notes),
                .is_attached = is_attached_schema(inputs.schema)};
  const bool has_compared_states = find_differing_cells(inputs, desync);
  if (inputs.logged_runs) set_logged_cells(*inputs.logged_runs, desync);
  if (!has_compared_states) align_partly_known_rows(inputs, desync);
  if (inputs.logged_runs) note_unlogged_columns(*inputs.logged_runs, desync);
  order_differing_columns(inputs, desync);
  if (inputs.step_digests) attribute_by_step_digests(inputs, *inputs.step_digests, desync);
  if (inputs.histories) attribute_by_histories(inputs.schema, *inputs.histories, desync);
  if (inputs.world != nullptr) complete_with_world(inputs, desync);
  // An external write names its own column, but a routine is proven only of the first.
  if (!desync.divergence_source) demote_generators(inputs.schema, desync);
  if (inputs.logged_runs) set_cell_writers(*inputs.logged_runs, desync);
  refine_later_writers(desync);
  compare_call_profiles(inputs.calls, desync);
  return desync;
}

std::optional<std::size_t> find_next_keyframe(const Recording& recording, std::uint64_t step) {
  const std::size_t index = recording.get_keyframe_index(step - 1) + 1;
  const bool found =
      index < recording.get_keyframes().size() && !recording.get_keyframes()[index].is_replacement;
  return found ? std::optional(index) : std::nullopt;
}

std::optional<std::vector<DifferingColumn>> compare_with_keyframe(
    const Player& player, std::vector<DesyncNote>& notes) try {
  const Simulation& world = player.world();
  const auto index = find_next_keyframe(player.get_recording(), player.get_current_step());
  if (!index || player.get_recording().get_keyframes()[*index].step != player.get_current_step())
    return std::nullopt;
  const Save stored = player.get_recording().open_keyframe(*index);
  if (stored.schema().tables != world.schema().tables) return std::nullopt;
  Desync found;
  compare_states({&stored, &world}, stored.digest(), world.digest(), found);
  std::erase_if(found.columns, [&](const DifferingColumn& column) {
    return world.schema()[column.column_ref].local;
  });
  return std::move(found.columns);
} catch (const Error& error) {
  notes.push_back({NoteKind::keyframe_comparison_failed, {error.cause()}});
  return std::nullopt;
}

}  // namespace mka::diff
