#include "worker/worker_pair.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <mka/internal/divergence/analysis.hpp>
#include <mka/internal/divergence/call_sites.hpp>
#include <mka/internal/divergence/columns.hpp>

namespace mka::diff {
namespace {

/// Returns std::nullopt at the end of the step.
std::optional<DivergenceSource> get_action(const ReplayWorker::Progress& response) {
  const auto* action_result = std::get_if<ActionResult>(&response);
  return action_result == nullptr ? std::nullopt : std::optional(action_result->action);
}

bool is_between_steps(const ReplayWorker::Progress& response) {
  return std::holds_alternative<ActionResult>(response) &&
         std::get<ActionResult>(response).is_between_steps;
}

/// Returns the first setup routine that both workers ran and after which their fingerprints differ.
std::optional<RoutineLabel> find_first_setup_difference(const StartInfo& a, const StartInfo& b) {
  const auto [x, y] = std::ranges::mismatch(a.setup_steps, b.setup_steps, {},
                                            &SetupStep::fingerprint, &SetupStep::fingerprint);
  const bool found =
      x != a.setup_steps.end() && y != b.setup_steps.end() && x->routine == y->routine;
  return found ? std::optional(x->routine) : std::nullopt;
}

/// Whether `later` lists one of the cells that `earlier` lists.
bool has_common_cell(const DifferingColumn& earlier, const DifferingColumn& later) {
  return std::ranges::find_first_of(earlier.cells, later.cells,
                                    [](const DifferingCell& a, const DifferingCell& b) {
                                      return a.key.empty() ? a.row == b.row : a.key == b.key;
                                    }) != earlier.cells.end();
}

void add_downstream_columns(std::vector<DifferingColumn> columns, Desync& desync) {
  for (DifferingColumn& column : columns) {
    if (desync.columns.empty() ||
        std::ranges::contains(desync.columns, column.column_ref, &DifferingColumn::column_ref))
      continue;
    column.upstream_columns = {desync.columns[0].get_name()};
    desync.columns.push_back(std::move(column));
  }
}

}  // namespace

WorkerPair::WorkerPair(const Comparison& comparison, std::uint64_t start_step)
    : comparison_(comparison), recording_(comparison.file.recording) {
  start_worker(0, {.step = start_step, .last = comparison.last});
  if (!comparison.join_step) start_worker(1, {.step = start_step, .last = comparison.last});
  position_ = workers_[0].await_start().start.step;
  if (position_ > std::max(start_step, recording_.get_first_step()))
    throw_protocol_error("has an unexpected step number");
  if (comparison.join_step) {
    for (workers_[0].request_steps(*comparison.join_step); position_ < *comparison.join_step;
         ++position_)
      workers_[0].receive_step();
    start_worker(1, {.save = workers_[0].fetch_save(), .last = comparison.last});
  }
  if (workers_[1].await_start().start.step != position_)
    throw_protocol_error("has an unexpected step number");
}

void WorkerPair::start_worker(std::size_t run, const WorkerStart& start) {
  WorkerSpec spec = comparison_.workers[run];
  spec.replay.logs_setup = true;
  workers_.emplace_back(comparison_.file, spec, start);
}

std::optional<std::uint64_t> WorkerPair::skip_to(std::uint64_t step) {
  if (step <= position_) return std::nullopt;
  is_at_start_ = false;
  for (ReplayWorker& worker : workers_) worker.request_steps(step);
  while (position_ < step) {
    ++position_;
    const StepResult first = workers_[0].receive_step();
    if (first != workers_[1].receive_step()) return position_;
  }
  return std::nullopt;
}

/// Fetches column and chunk hashes only where the parent hashes differ. The rest stay zero in both
/// digests.
std::array<Digest, 2> WorkerPair::fetch_digests(DigestMode mode) {
  std::array digests{workers_[0].fetch_table_hashes(mode), workers_[1].fetch_table_hashes(mode)};
  for (std::size_t table = 0; table < digests[0].tables.size(); ++table) {
    if (digests[0].tables[table].hash == digests[1].tables[table].hash) continue;
    const std::array columns{workers_[0].fetch_column_hashes(table),
                             workers_[1].fetch_column_hashes(table)};
    for (std::size_t column = 0; column < columns[0].size(); ++column) {
      if (columns[0][column] == columns[1][column]) continue;
      for (const std::size_t run : {0U, 1U}) {
        ColumnDigest& digest = digests[run].tables[table].columns[column];
        digest.hash = columns[run][column];
        digest.chunks = workers_[run].fetch_chunk_hashes({table, column});
      }
    }
  }
  return digests;
}

Desync WorkerPair::analyze_states(DigestMode mode,
                                  std::optional<std::array<StepHistory, 2>> histories) {
  const auto [a, b] = fetch_digests(mode);
  const RemoteState state_a(workers_[0], recording_, a);
  const RemoteState state_b(workers_[1], recording_, b);
  Desync desync =
      analyze_divergence({.schema = recording_.get_schema(),
                          .runs = {comparison_.workers[0].name, comparison_.workers[1].name},
                          .step = position_,
                          .calendar = recording_.get_start_clock().calendar,
                          .notes = notes_,
                          .digests = {&a, &b},
                          .states = {&state_a, &state_b},
                          .histories = std::move(histories)});
  desync.systems = workers_[0].get_start_info().systems;
  return desync;
}

void WorkerPair::move_written_columns_to_front(const RoutineLabel& writer, Desync& desync) {
  std::ranges::stable_partition(desync.columns, [&](const DifferingColumn& column) {
    return std::ranges::contains(fetch_column_writers(column.column_ref), writer);
  });
}

std::optional<RoutineLabel> WorkerPair::attribute_setup() {
  const StartInfo& second = workers_[1].get_start_info();
  if (comparison_.join_step) {
    return find_first_changing_hook(
        second.setup_steps, workers_[0].fetch_table_hashes(DigestMode::rehashed).fingerprint);
  }
  if (workers_[0].get_start_info().is_new_game == second.is_new_game)
    return find_first_setup_difference(workers_[0].get_start_info(), second);
  // A stored start has no setup log, so compare with a second new game.
  start_worker(1, {.last = comparison_.last});
  const auto routine = find_first_setup_difference(second, workers_.back().await_start());
  workers_.pop_back();
  return routine;
}

void WorkerPair::list_candidates(Desync& desync) {
  if (!desync.columns.empty())
    desync.candidates = fetch_column_writers(desync.columns[0].column_ref);
}

std::optional<Desync> WorkerPair::compare_current_states() {
  Desync desync = analyze_states(DigestMode::rehashed);
  if (desync.columns.empty()) return std::nullopt;
  if (is_at_start_) {
    desync.divergence_source = {is_at_new_game_start() ? OuterPhase::start : OuterPhase::loading,
                                attribute_setup()};
    desync.divergence_source->was_observed = false;
    if (desync.divergence_source->routine)
      move_written_columns_to_front(*desync.divergence_source->routine, desync);
  }
  if (!is_at_start_ || is_at_new_game_start()) list_candidates(desync);
  return desync;
}

bool WorkerPair::step_both(bool rehash) {
  for (ReplayWorker& worker : workers_) worker.request_steps(position_, rehash);
  const StepResult first = workers_[0].receive_step();
  return first == workers_[1].receive_step();
}

std::optional<Desync> WorkerPair::run_step() {
  is_at_start_ = false;
  ++position_;
  if (step_both(true)) return std::nullopt;
  return analyze_step_end(false);
}

std::optional<Desync> WorkerPair::trace_step() {
  is_at_start_ = false;
  ++position_;
  notes_.clear();
  pending_changes_source_.reset();
  const bool has_trials = !comparison_.workers[1].replay.trials.empty();
  const std::uint64_t start =
      has_trials ? workers_[1].fetch_table_hashes(DigestMode::rehashed).fingerprint : 0;
  for (bool has_begun = false;; has_begun = true) {
    // Before the step begins, the second worker may perform trial actions that the first does not.
    if (has_begun) workers_[0].request_action();
    workers_[1].request_action();
    ReplayWorker::Progress second = workers_[1].receive_action();
    for (; !has_begun && is_between_steps(second); second = workers_[1].receive_action()) {
      if (std::get<ActionResult>(second).full_fingerprint != start)
        return analyze_action(std::get<ActionResult>(second).action);
      workers_[1].request_action();
    }
    if (!has_begun) workers_[0].request_action();
    const std::array responses{workers_[0].receive_action(), std::move(second)};

    if (responses[0].index() != responses[1].index()) return analyze_action_mismatch(responses);
    if (const auto* step_result = std::get_if<StepResult>(responses.data())) {
      if (*step_result == std::get<StepResult>(responses[1])) return std::nullopt;
      return analyze_step_end(true);
    }
    auto [a, b] =
        std::pair(std::get<ActionResult>(responses[0]), std::get<ActionResult>(responses[1]));
    if (!a.action.is_same_action(b.action)) return analyze_action_mismatch(responses);
    a.action.draw_counts[1] = b.action.draw_counts[0];
    if (a.full_fingerprint != b.full_fingerprint) return analyze_difference(a, b);
    if (a.pending_changes_hash == b.pending_changes_hash) pending_changes_source_.reset();
    if (a.pending_changes_hash != b.pending_changes_hash && !pending_changes_source_)
      pending_changes_source_ = a.action;
    if (a.action.draw_counts[0] != a.action.draw_counts[1] && notes_.empty()) {
      notes_.push_back(
          {NoteKind::other_draw_counts,
           {get_action(responses[0]), a.action.draw_counts[0], a.action.draw_counts[1]}});
    }
  }
}

std::optional<Desync> WorkerPair::run_step_staggered() {
  is_at_start_ = false;
  ++position_;
  std::array<StepTrace, 2> traces;
  for (const std::size_t run : {0U, 1U}) {
    if (run == 1) std::this_thread::sleep_for(clock_tick);
    workers_[run].request_action();
    traces[run] = trace_to_step_end(workers_[run], workers_[run].receive_action());
  }
  Desync desync =
      analyze_states(DigestMode::rehashed, std::array{traces[0].history, traces[1].history});
  if (!desync.divergence_source || !desync.divergence_source->trace_index) return std::nullopt;
  desync.notes.push_back({NoteKind::needs_delay});
  complete_analysis(desync);
  return desync;
}

/// Attributes `desync` to one system of a stage that ran concurrently, the first of which has just
/// been reported. No two systems of a stage may write the same column, so the origin has at most
/// one writer among them.
void WorkerPair::attribute_within_stage(Desync& desync) {
  const std::optional<std::size_t> stage = desync.divergence_source->routine->stage;
  const auto writers = desync.columns.empty() ? std::vector<RoutineLabel>()
                                              : fetch_column_writers(desync.columns[0].column_ref);
  std::vector<DivergenceSource> found;
  for (DivergenceSource action = *desync.divergence_source;
       action.routine && action.routine->stage == stage && !action.is_delivery;) {
    if (std::ranges::contains(writers, *action.routine)) found.push_back(action);
    for (ReplayWorker& worker : workers_) worker.request_action();
    const std::array next{workers_[0].receive_action(), workers_[1].receive_action()};
    if (next[0].index() != 0 || next[1].index() != 0)
      throw_protocol_error("has an unexpected type for this protocol state");
    action = std::get<ActionResult>(next[0]).action;
    action.draw_counts[1] = std::get<ActionResult>(next[1]).action.draw_counts[0];
  }
  desync.divergence_source = found.size() == 1 ? std::optional(found[0]) : std::nullopt;
  if (!desync.divergence_source) desync.candidates = writers;
}

Desync WorkerPair::describe_action(const DivergenceSource& action) {
  Desync desync = analyze_states(DigestMode::rehashed);
  desync.divergence_source = action;
  if (!action.routine && action.phase == SourcePhase(Phase::changes) && pending_changes_source_) {
    desync.divergence_source->routine = pending_changes_source_->routine;
    desync.divergence_source->command = pending_changes_source_->command;
    desync.divergence_source->draw_counts = pending_changes_source_->draw_counts;
    desync.notes.push_back({NoteKind::other_pending_changes});
  }
  if (!desync.divergence_source->routine) list_candidates(desync);
  if (action.routine && action.routine->role == Role::event)
    desync.notes.push_back({NoteKind::earlier_emitter_possible});
  return desync;
}

// The engine's routines must be deterministic in every column, so the first that differs is the
// source even if the step later clears that difference. An attached game's scratch members may
// differ harmlessly within a tick, so there the origin must still differ at the step's end.
std::optional<Desync> WorkerPair::analyze_difference(const ActionResult& a, const ActionResult& b) {
  if (!is_attached_schema(recording_.get_schema())) return analyze_action(a.action);
  Desync after_action = describe_action(a.action);
  std::array<StepTrace, 2> traces;
  try {
    traces = {trace_to_step_end(workers_[0], a), trace_to_step_end(workers_[1], b)};
  } catch (const Error& error) {
    after_action.notes.push_back({NoteKind::step_failed, {error.cause()}});
    return after_action;
  }
  Desync desync =
      analyze_states(DigestMode::rehashed, std::array{traces[0].history, traces[1].history});
  if (desync.columns.empty()) {
    if (traces[0].step_end == traces[1].step_end) return std::nullopt;
    return analyze_step_end(true);
  }
  if (desync.divergence_source && desync.divergence_source->trace_index == 0U) {
    // Report the cells as they were after the action, whatever later parts wrote.
    const auto origin = std::ranges::find(after_action.columns, desync.columns[0].column_ref,
                                          &DifferingColumn::column_ref);
    if (origin != after_action.columns.end() && has_common_cell(*origin, desync.columns[0])) {
      desync.columns[0].cells = std::move(origin->cells);
      desync.columns[0].cell_count = origin->cell_count;
      desync.columns[0].chunks = std::move(origin->chunks);
      desync.has_later_writers = false;
      desync.notes = std::move(after_action.notes);
    }
  }
  complete_analysis(desync);
  return desync;
}

Desync WorkerPair::analyze_action(const DivergenceSource& action) {
  Desync desync = describe_action(action);
  try {
    if (comparison_.workers[1].replay.runs_complete_stages && action.routine &&
        action.routine->stage && !action.is_delivery) {
      attribute_within_stage(desync);
    }
    step_both(false);
    const auto [a, b] = fetch_digests(DigestMode::rehashed);
    add_downstream_columns(find_differing_columns(recording_.get_schema(), a, b, ChunkHashes::full),
                           desync);
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::step_failed, {error.cause()}});
    return desync;
  }
  complete_analysis(desync);
  return desync;
}

Desync WorkerPair::analyze_action_mismatch(const std::array<ReplayWorker::Progress, 2>& responses) {
  notes_.push_back({NoteKind::other_actions,
                    {comparison_.workers[0].name, get_action(responses[0]),
                     comparison_.workers[1].name, get_action(responses[1])}});
  for (const std::size_t run : {0U, 1U}) {
    if (std::holds_alternative<StepResult>(responses[run])) continue;
    workers_[run].request_steps(position_);
    workers_[run].receive_step();
  }
  return analyze_step_end(false);
}

Desync WorkerPair::analyze_step_end(bool was_traced) {
  Desync desync = analyze_states(DigestMode::rehashed);
  if (desync.columns.empty()) {
    desync = analyze_states(DigestMode::incremental);
    if (!desync.columns.empty()) desync.notes.push_back({NoteKind::untracked_write});
  } else if (!was_traced) {
    desync.notes.push_back({desync.columns.size() == 1 ? NoteKind::compared_at_step_end
                                                       : NoteKind::origin_unknown_at_step_end});
  }
  list_candidates(desync);
  const auto a = workers_[0].fetch_outcomes();
  const auto b = workers_[1].fetch_outcomes();
  const auto other = std::ranges::mismatch(a, b).in1;
  if (other != a.end()) desync.mismatched_command = static_cast<std::size_t>(other - a.begin());
  complete_analysis(desync);
  return desync;
}

void WorkerPair::complete_analysis(Desync& desync) {
  compare_call_profiles({workers_[0].fetch_calls(), workers_[1].fetch_calls()}, desync);
  follow_propagation(desync);
}

void WorkerPair::follow_propagation(Desync& desync) {
  if (comparison_.propagation_steps == 0) return;
  desync.propagation.push_back({position_, desync.columns});
  try {
    while (position_ < comparison_.last &&
           desync.propagation.size() <= comparison_.propagation_steps) {
      ++position_;
      step_both(false);
      const auto [a, b] = fetch_digests(DigestMode::incremental);
      desync.propagation.push_back(
          {position_, find_differing_columns(recording_.get_schema(), a, b, ChunkHashes::full)});
    }
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::runs_failed, {error.cause()}});
  }
}

}  // namespace mka::diff
