#include "session/timeline.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <utility>

namespace mka::diff {
namespace {

constexpr std::uint64_t max_steps_with_writers = 1'024;
constexpr std::uint64_t max_command_content_bytes = std::uint64_t{16} << 20;

/// Any step may have to be sent to a guest, as one message.
void require_sendable(std::span<const Command> commands) {
  std::uint64_t bytes = 0;
  for (const Command& command : commands) bytes += command.data.size();
  if (commands.size() <= max_message_commands && bytes <= max_command_content_bytes) return;
  throw Error(ErrorKind::usage,
              std::format("a live step takes at most 65,536 commands, with 16 MiB of contents; "
                          "this one has {} commands and {} bytes",
                          commands.size(), bytes),
              "Distribute them over several steps");
}

}  // namespace

Timeline::Timeline(Simulation& world, const LiveOptions& options)
    : world_(world),
      options_(options),
      wire_(world.schema()),
      steps_(1),
      writers_(static_cast<std::size_t>(std::min(options.kept_steps, max_steps_with_writers))) {
  reset_history();
}

void Timeline::reset_history() {
  digest_builder_.emplace(world_);
  for (StepWriters& writers : writers_) writers.step.reset();
  // The old checkpoints are destroyed afterwards, so that the new one can share their leaves.
  states_ = Rewinder(world_, {.steps = options_.kept_steps, .budget_bytes = options_.kept_bytes});
  first_step_ = world_.clock().step;
  step_count_ = 1;
  steps_[0] = {world_.fingerprint()};
}

std::span<const Outcome> Timeline::simulate_step(std::span<const Command> commands,
                                                 StepEntry& entry, StepWriters& writers) {
  const std::uint64_t step = world_.clock().step + 1;
  entry.commands.assign(commands.begin(), commands.end());
  entry.has_commands = true;

  digest_builder_->begin_step();
  const auto outcomes = options_.step ? options_.step(commands) : world_.step(commands);
  if (world_.clock().step != step) {
    throw Error(ErrorKind::usage, "LiveOptions::step did not take one step of the session's world");
  }
  const SynchronizationPause pause(world_);
  entry.fingerprint = world_.fingerprint();
  restore_count_ = world_.get_restore_count();

  const StepDigest& step_digest = digest_builder_->end_step();
  writers.step = step;
  writers.step_digest.has_details = step_digest.has_details;
  writers.step_digest.writers = step_digest.writers;
  writers.step_digest.changes = step_digest.changes;
  writers.step_digest.calls = step_digest.calls;
  if (const WriteLog* const log = world_.get_write_log()) writers.log = *log;
  return outcomes;
}

std::span<const Outcome> Timeline::step(std::span<const Command> commands) try {
  follow_world();
  require_sendable(commands);
  if (!predictions_.empty() && !std::ranges::equal(commands, predictions_.front().entry.commands))
    truncate_predictions(0);
  if (step_count_ == steps_.size()) steps_.emplace_back();
  StepEntry& entry = steps_[step_count_];
  StepWriters& writers = get_writers_slot(get_current_step() + 1);
  if (predictions_.empty()) {
    const auto outcomes = simulate_step(commands, entry, writers);
    const SynchronizationPause pause(world_);
    ++step_count_;
    states_->keep();
    return outcomes;
  }
  Prediction& prediction = predictions_.front();
  entry = std::move(prediction.entry);
  writers = std::move(prediction.writers);
  accepted_outcomes_ = std::move(prediction.outcomes);
  ++step_count_;
  states_->add_checkpoint(std::move(prediction.state));
  predictions_.pop_front();
  return accepted_outcomes_;
} catch (...) {
  ++failed_step_count_;
  throw;
}

std::span<const Outcome> Timeline::predict(std::span<const Command> commands) try {
  world_.definition().require_load_support("predicting a step");
  follow_world();
  require_sendable(commands);
  if (!can_predict()) {
    throw Error(ErrorKind::usage,
                std::format("the {} steps after step {} are predicted, which is the limit",
                            predictions_.size(), get_current_step()),
                "Wait until can_predict() is true, or increase LiveOptions::kept_steps");
  }
  Prediction prediction;
  const auto outcomes = simulate_step(commands, prediction.entry, prediction.writers);
  const SynchronizationPause pause(world_);
  prediction.outcomes.assign(outcomes.begin(), outcomes.end());
  prediction.state = world_.keep();
  return predictions_.emplace_back(std::move(prediction)).outcomes;
} catch (...) {
  ++failed_step_count_;
  throw;
}

std::size_t Timeline::count_active_predictions() const {
  const std::uint64_t step = world_.clock().step;
  const bool is_in_range =
      step >= get_current_step() && step - get_current_step() <= predictions_.size();
  return is_in_range ? static_cast<std::size_t>(step - get_current_step()) : 0;
}

void Timeline::follow_world() {
  const std::size_t count = count_active_predictions();
  if (world_.clock().step != get_current_step() + count) {
    throw Error(ErrorKind::usage,
                std::format("the world is at step {}, and the live session expects it at step {}",
                            world_.clock().step, get_current_step() + predictions_.size()),
                "Take every step through the session. A step that the game may roll back "
                "requires predict(), since step() makes it final");
  }
  if (!predictions_.empty() && world_.get_restore_count() != restore_count_)
    truncate_predictions(count);
}

void Timeline::truncate_predictions(std::size_t count) {
  const auto state = count == 0 ? find_state(get_current_step()) : predictions_[count - 1].state;
  // A checkpoint that the game has restored may be from before a repair.
  if (world_.clock().step != state->clock().step || world_.fingerprint() != state->fingerprint())
    world_.restore(*state);
  predictions_.resize(count);
  const SynchronizationPause pause(world_);
  digest_builder_.emplace(world_);
  restore_count_ = world_.get_restore_count();
}

void Timeline::discard_predictions() {
  if (count_active_predictions() > 0) truncate_predictions(0);
  predictions_.clear();
}

std::vector<PredictedCommands> Timeline::list_predictions() const {
  std::vector<PredictedCommands> list(count_active_predictions());
  for (std::size_t index = 0; index < list.size(); ++index)
    list[index] = {get_current_step() + index + 1, predictions_[index].entry.commands};
  return list;
}

void Timeline::repeat_predictions(const std::vector<PredictedCommands>& predictions) {
  for (const auto& [step, commands] : predictions) {
    if (step == world_.clock().step + 1) predict(commands);
  }
}

void Timeline::restore(const KeptState& state) {
  world_.restore(state);
  world_.mark_restore_as_repair();
  predictions_.clear();
  const SynchronizationPause pause(world_);
  const std::uint64_t step = world_.clock().step;
  if (!has_step(step)) return reset_history();
  digest_builder_.emplace(world_);
  for (StepWriters& writers : writers_) {
    if (writers.step >= step) writers.step.reset();
  }
  step_count_ = static_cast<std::size_t>(step - first_step_) + 1;
  steps_[step_count_ - 1].fingerprint = world_.fingerprint();
  states_->keep();
}

const Timeline::StepEntry& Timeline::get_entry(std::uint64_t step) const {
  assert(has_step(step));
  return steps_[static_cast<std::size_t>(step - first_step_)];
}

StepWriters& Timeline::get_writers_slot(std::uint64_t step) {
  return writers_[static_cast<std::size_t>(step % writers_.size())];
}

const std::vector<Command>* Timeline::find_commands(std::uint64_t step) const {
  return get_entry(step).has_commands ? &get_entry(step).commands : nullptr;
}

std::vector<std::vector<Command>> Timeline::get_commands_after(std::uint64_t step) const {
  std::vector<std::vector<Command>> commands;
  if (!has_step(step)) return commands;
  while (step < get_current_step()) commands.push_back(get_entry(++step).commands);
  return commands;
}

const StepWriters* Timeline::find_writers(std::uint64_t step) const {
  const StepWriters& writers = writers_[static_cast<std::size_t>(step % writers_.size())];
  return writers.step == step ? &writers : nullptr;
}

void Timeline::discard_steps_before(std::uint64_t step) {
  const std::uint64_t discarded_count =
      std::clamp(step, first_step_, get_current_step()) - first_step_;
  std::rotate(steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(discarded_count),
              steps_.begin() + static_cast<std::ptrdiff_t>(step_count_));
  step_count_ -= static_cast<std::size_t>(discarded_count);
  first_step_ += discarded_count;
}

}  // namespace mka::diff
