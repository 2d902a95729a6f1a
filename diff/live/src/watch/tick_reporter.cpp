#include "watch/tick_reporter.hpp"

#include <algorithm>
#include <atomic>
#include <format>
#include <functional>
#include <mka/save/save.hpp>
#include <utility>

namespace mka::diff {
namespace {

std::atomic<std::uint64_t> last_watch_id = 0;

}  // namespace

TickReporter::TickReporter(detail::Channel& channel, Simulation& game)
    : channel_(channel),
      game_(game),
      watch_id_(++last_watch_id),
      call_counting_(game.get_call_counter().enable()) {}

void TickReporter::report_state() {
  StateReport report{.parts = std::exchange(parts_, {}),
                     .calls = game_.get_call_counter().get_profile()};
  previous_hashes_ = list_column_hashes(game_.digest());
  if (max_rewind_steps_ == 0 && pending_states_.empty())
    return send_report(game_, game_.digest(), game_.clock().step, std::move(report));
  pending_states_.push_back({game_.keep(), std::move(report)});
  while (pending_states_.size() > max_rewind_steps_) send_oldest_pending_state();
}

void TickReporter::discard_rewound_states() {
  const std::uint64_t step = game_.clock().step;
  if (step < reported_step_) {
    send_late_rewind(channel_);
    throw Error(
        ErrorKind::usage,
        std::format("the game rewound to step {}, but step {} has already been compared", step,
                    *reported_step_),
        std::format("Before the first tick, pass the longest rewind to Watch::set_max_rewind "
                    "or mka_watch_set_max_rewind. It is {} ticks",
                    max_rewind_steps_));
  }
  while (!pending_states_.empty() && pending_states_.back().checkpoint->clock().step > step)
    pending_states_.pop_back();
  parts_.clear();
  // If the game restored the state incorrectly, the difference is then a write between ticks.
  previous_hashes_ = pending_states_.empty()
                         ? reported_hashes_
                         : list_column_hashes(pending_states_.back().checkpoint->digest());
}

void TickReporter::finish(bool is_unwinding) {
  while (!pending_states_.empty()) send_oldest_pending_state();
  send_end(channel_, watch_id_, is_unwinding);
}

// `begin_tick` is reported as the commands phase, without a routine.
void TickReporter::on_action_end(const Action& action) {
  if (!action.routine && action.phase != Phase::commands) return;
  PartReport& part = parts_.emplace_back(PartReport{{}, {}, list_column_hashes(game_.digest())});
  std::ranges::transform(part.column_hashes, previous_hashes_, part.column_hashes.begin(),
                         std::minus());
  if (!action.routine) return;
  const RoutineInfo& routine = game_.get_routines()[*action.routine];
  part.name = routine.name;
  part.source = routine.source;
}

void TickReporter::send_report(const StateView& state, const Digest& digest, std::uint64_t step,
                               StateReport report) {
  const bool starts_watch = !std::exchange(reported_step_, step);
  reported_hashes_ = list_column_hashes(digest);
  if (!send_tick(channel_, {step, digest.fingerprint, watch_id_, reported_hashes_}, starts_watch))
    return;
  MemorySink save;
  write_save(state, save, game_.workers());
  report.save = std::move(save.bytes);
  send_state(channel_, report);
}

void TickReporter::send_oldest_pending_state() {
  PendingState oldest = std::move(pending_states_.front());
  pending_states_.pop_front();
  const KeptState& state = *oldest.checkpoint;
  send_report(state, state.digest(), state.clock().step, std::move(oldest.report));
}

}  // namespace mka::diff
