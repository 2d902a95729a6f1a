#include "audit/trials/trial_observer.hpp"

#include <algorithm>
#include <utility>

#include "platform/libc_hooks.hpp"
#include "platform/process_environment.hpp"

namespace mka::diff {

TrialObserver::TrialObserver(const ReplayOptions& options,
                             std::function<void(const Action&)> on_action)
    : options_(options), on_action_(std::move(on_action)) {
  runs_whole_stages = options.runs_complete_stages;
}

void TrialObserver::run_routine(std::size_t routine, void (*invoke)(void*), void* routine_call) {
  if (excludes_routines && std::ranges::contains(options_.excluded_routines, routine)) return;
  const GameCode scope(true);
  interleaver.enter_routine(routine);
  try {
    if (stack_byte) fill_next_frames(*stack_byte);
    invoke(routine_call);
  } catch (...) {
    interleaver.leave_routine();
    throw;
  }
  interleaver.leave_routine();
}

void TrialObserver::on_routine_failure(std::size_t routine) {
  for (std::size_t known = failed_routine_;
       routine < known && !failed_routine_.compare_exchange_weak(known, routine);) {
  }
}

std::optional<std::size_t> TrialObserver::find_failed_routine() const {
  return failed_routine_ == no_routine ? std::nullopt : std::optional(failed_routine_.load());
}

void TrialObserver::on_setup_end(std::size_t routine, const StateView& state) {
  if (!options_.logs_setup) return;
  Workers single_thread(1);
  setup_log.push_back({routine, compute_digest(state, single_thread).fingerprint});
}

}  // namespace mka::diff
