#include <algorithm>
#include <format>
#include <mka/replay/rewind.hpp>
#include <utility>

namespace mka {

Rewinder::Rewinder(Simulation& world, const RewindOptions& options)
    : world_(&world), options_(options) {
  keep();
}

std::shared_ptr<const KeptState> Rewinder::keep() {
  auto state = world_->keep();
  add_checkpoint(state);
  return state;
}

void Rewinder::add_checkpoint(std::shared_ptr<const KeptState> state) {
  const std::uint64_t step = state->clock().step;
  for (; !checkpoints_.empty() && last_step() >= step; checkpoints_.pop_back())
    bytes_ -= checkpoints_.back().bytes;
  const std::uint64_t added_bytes = state->estimate_memory_bytes(
      checkpoints_.empty() ? nullptr : checkpoints_.back().state.get());
  checkpoints_.push_back({step, std::move(state), added_bytes});
  bytes_ += added_bytes;
  while (checkpoints_.size() > 1 &&
         (checkpoints_.size() - 1 > options_.steps || bytes_ > options_.budget_bytes))
    evict_oldest();
}

std::span<const Outcome> Rewinder::step(std::span<const Command> commands) {
  const std::span<const Outcome> outcomes = world_->step(commands);
  const SynchronizationPause pause(*world_);
  keep();
  return outcomes;
}

void Rewinder::evict_oldest() {
  bytes_ -= checkpoints_[0].bytes + checkpoints_[1].bytes;
  checkpoints_.pop_front();
  checkpoints_[0].bytes = checkpoints_[0].state->estimate_memory_bytes();
  bytes_ += checkpoints_[0].bytes;
}

void Rewinder::evict_before(std::uint64_t step) {
  while (checkpoints_.size() > 1 && first_step() < step) evict_oldest();
}

std::shared_ptr<const KeptState> Rewinder::at(std::uint64_t step) const {
  const auto found = std::ranges::lower_bound(checkpoints_, step, {}, &Checkpoint::step);
  return found != checkpoints_.end() && found->step == step ? found->state : nullptr;
}

void Rewinder::rewind_to(std::uint64_t step) {
  if (const auto state = at(step)) return world_->restore(*state);
  throw Error(
      ErrorKind::usage,
      std::format("step {} has no checkpoint: the first is step {}, and the last is step {}", step,
                  first_step(), last_step()),
      step < first_step() ? "Increase RewindOptions::steps or RewindOptions::budget_bytes"
                          : "Call keep() after each step that may be restored");
}

}  // namespace mka
