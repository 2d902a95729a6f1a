#pragma once

#include <vector>

#include <mka/internal/divergence/column_history.hpp>
#include "worker/replay_worker.hpp"

namespace mka::diff {

/// One worker's actions up to the end of a step, with the columns that each changed.
struct StepTrace {
  StepHistory history;
  StepResult step_end;
};

/// Runs `worker` to the end of its step, one action at a time. `progress` is its latest response,
/// which becomes the first invocation. That invocation's deltas are absolute column hashes, so two
/// traces are comparable only if both workers had equal states before it.
StepTrace trace_to_step_end(ReplayWorker& worker, ReplayWorker::Progress progress);

}  // namespace mka::diff
