#include "worker/step_trace.hpp"

#include <optional>
#include <utility>

namespace mka::diff {
namespace {

/// Appends to `history` the columns of `worker` that differ from `known`, and updates `known`.
void fetch_column_changes(ReplayWorker& worker, Digest& known, StepHistory& history) {
  const Digest current = worker.fetch_table_hashes(DigestMode::rehashed);
  known.tables.resize(current.tables.size());
  for (std::size_t table = 0; table < current.tables.size(); ++table) {
    TableDigest& digest = known.tables[table];
    const std::uint64_t table_hash = current.tables[table].hash;
    if (std::exchange(digest.hash, table_hash) == table_hash) continue;
    const std::vector<std::uint64_t> hashes = worker.fetch_column_hashes(table);
    digest.columns.resize(hashes.size());
    for (std::size_t column = 0; column < hashes.size(); ++column) {
      const std::uint64_t delta =
          hashes[column] - std::exchange(digest.columns[column].hash, hashes[column]);
      if (delta != 0)
        history.changes.entries.push_back({history.invocations.size(), {table, column}, delta});
    }
  }
}

}  // namespace

StepTrace trace_to_step_end(ReplayWorker& worker, ReplayWorker::Progress progress) {
  StepTrace trace;
  trace.history.changes.coverage = ChangeCoverage::invocations_and_start;
  Digest known;
  std::optional<std::uint64_t> fingerprint;
  while (const auto* action_result = std::get_if<ActionResult>(&progress)) {
    if (!action_result->is_between_steps) {
      trace.history.actions.push_back(action_result->action);
      std::vector<RoutineLabel>& routines = trace.history.invocations.emplace_back();
      if (action_result->action.routine) routines.push_back(*action_result->action.routine);
      if (std::exchange(fingerprint, action_result->full_fingerprint) !=
          action_result->full_fingerprint)
        fetch_column_changes(worker, known, trace.history);
    }
    worker.request_action();
    progress = worker.receive_action();
  }
  trace.step_end = std::get<StepResult>(progress);
  return trace;
}

}  // namespace mka::diff
