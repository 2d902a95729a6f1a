#pragma once

#include <mka/detail/attach/part_wrapper.hpp>

#include "step_runner.hpp"

namespace mka::attached {

/// Forwards the free functions `begin_tick` and `end_part`, which have no game parameter, to
/// `runner`. Each thread has at most one selected dispatcher.
class PartDispatcher {
 public:
  struct Slot;

  explicit PartDispatcher(StepRunner& runner);
  ~PartDispatcher();
  PartDispatcher(const PartDispatcher&) = delete;
  PartDispatcher& operator=(const PartDispatcher&) = delete;

  void set_wrapper(PartWrapper wrapper);
  /// Selects this dispatcher on the calling thread. It may be destroyed on any thread afterwards.
  void select() const;
  /// Selects this dispatcher during `StepRunner::run_step`, and then restores the previous
  /// selection, unless that was this dispatcher. A step may run another game's steps, as in a bot's
  /// lookahead.
  std::span<const Outcome> run_step(std::span<const Command> commands, Clock& clock) const;

 private:
  Slot& slot_;
};

}  // namespace mka::attached
