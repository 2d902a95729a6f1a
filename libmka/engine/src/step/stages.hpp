#pragma once

#include <mka/error.hpp>
#include <mka/world.hpp>
#include <string>
#include <vector>

#include "step/system_run.hpp"

namespace mka::core {

/// Runs `work`, and prefixes `step` to any `Error` that it throws.
template <class Work>
void run_with_step_context(std::uint64_t step, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(error.kind(), "in step " + std::to_string(step) + ", " + error.cause(),
                error.next());
  }
}

/// Runs the systems of a step, stage by stage, on the thread pool.
class Stages {
 public:
  Stages(const Rules& rules, const WorldOptions& options, Store& store, Routines& routines,
         Workers& workers);

  void run(const StepDays& days);

 private:
  struct WorkItem {
    SystemRun* system;
    std::size_t batch;
  };

  void prepare_stage(std::size_t stage, const StepDays& days);
  void run_stage();
  void run_work_items(std::span<const WorkItem> work);
  void run_system(const SystemRun* system);
  void run_due_systems();
  void shuffle_work();

  const WorldOptions& options_;
  Store& store_;
  Routines& routines_;
  Workers& workers_;
  std::vector<std::vector<SystemRun>> stages_;
  std::vector<SystemRun*> due_systems_;
  std::vector<WorkItem> work_;
  Profile::Time cost_{};  // The estimated duration of `work_`.
  std::vector<WorkItem> system_work_;
  std::vector<std::size_t> dispatched_systems_;
};

}  // namespace mka::core
