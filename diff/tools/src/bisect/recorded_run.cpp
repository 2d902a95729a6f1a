#include "bisect/recorded_run.hpp"

#include <mka/state/kept_state.hpp>

namespace mka::diff {

void RecordedRun::begin_step(Player& player) {
  if (!can_have_history(player.get_recording())) return;
  Simulation& world = player.world();
  if (!replayed_log_) replayed_log_ = world.create_change_log();
  player.apply_replacement();
  // The state is the recorded one until a write between steps is captured.
  const SynchronizationPause pause(world);
  previous_state_ = world.keep();
  world.clear_change_log(*replayed_log_);
  names_.add_names(player.get_next_step()->digest);
}

RecordedStep RecordedRun::apply_divergent_step(const Player& player) {
  RecordedStep step = player.get_replayed_step();
  if (!previous_state_) {
    digest_ = player.get_previous_digest();
    advance_digest(step.digest, digest_);
    return step;
  }
  const Simulation& world = player.world();
  step.digest =
      state_.emplace(*previous_state_, previous_state_->digest()).apply_and_expand_step(step);
  for (const ColumnRef column : state_->list_missing_columns()) {
    const Digest& recorded = state_->get_digest();
    if (recorded[column].hash == world.digest()[column].hash &&
        recorded.tables[column.table].rows == world.rows(column.table))
      state_->copy_column(world, column);
  }
  digest_ = state_->get_digest();
  return step;
}

void RecordedRun::apply_step(const Player& player) {
  if (!state_) return advance_digest(player.get_replayed_step().digest, digest_);
  state_->apply_step(player.get_replayed_step());
  digest_ = state_->get_digest();
  mask_unknown_hashes(*state_, player.world().digest(), digest_);
}

std::optional<std::array<LoggedRun, 2>> RecordedRun::make_logged_runs(const Player& player,
                                                                      const RecordedStep& recorded,
                                                                      const StepDigest& replayed) {
  if (recorded.digest.change_log.empty() || !state_) return std::nullopt;
  for (const RoutineInfo& routine : player.world().get_routines())
    names_.add_name(format_writer_name(routine));
  replayed_changes_ = {.missing_columns = replayed_log_->overflowed_columns,
                       .captures = replayed_log_->captures};
  RecordedStep replayed_step = recorded;
  replayed_step.digest = replayed;
  // A replay writes nothing between its steps.
  replayed_step.digest.changes.coverage = ChangeCoverage::invocations_and_start;
  const Recording& recording = player.get_recording();
  return std::array{LoggedRun{&*state_, state_->list_missing_columns(), &state_->get_last_changes(),
                              make_recorded_history(recording, recorded, names_)},
                    LoggedRun{&player.world(),
                              {},
                              &replayed_changes_,
                              make_recorded_history(recording, replayed_step, names_)}};
}

}  // namespace mka::diff
