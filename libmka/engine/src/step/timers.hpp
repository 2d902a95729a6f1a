#pragma once

#include <vector>

#include "step/routines.hpp"

namespace mka::core {

/// Fires the due timers of all kinds, ordered by due step and then by sequence number.
class TimerQueue {
 public:
  TimerQueue(const Rules& rules, Store& store, Routines& routines);

  void fire_due_timers();

 private:
  struct Kind {
    KeyedTable* table;
    std::size_t handler;
  };

  Routines& routines_;
  std::vector<Kind> kinds_;
};

}  // namespace mka::core
