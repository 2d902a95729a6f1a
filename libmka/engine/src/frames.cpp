#include <mka/frames.hpp>
#include <utility>

#include "step/world_core.hpp"

namespace mka {

Frames::Frames(World& world) : world_(world), rules_(world.rules()), published_(world.keep()) {}

void Frames::publish() {
  // The previous checkpoint is released on return, outside the lock.
  auto state = world_.keep();
  const std::scoped_lock lock(mutex_);
  published_.swap(state);
}

const World& Frames::latest() {
  std::shared_ptr<const KeptState> state;
  {
    const std::scoped_lock lock(mutex_);
    state = published_;
  }
  if (frame_ && state == displayed_) return *frame_;
  // If the restore throws, the frame is discarded, and the next call creates a new one.
  auto frame = std::move(frame_);
  if (frame) {
    frame->core_->store.restore(*state, core::LocalCells::restored, frame->workers());
  } else {
    frame.reset(new World(std::make_unique<core::WorldCore>(rules_, *state)));
  }
  // A frame shares the game's identity, so that its saves don't start a new branch.
  frame->core_->store.edit_identity() = state->identity();
  frame_ = std::move(frame);
  displayed_ = std::move(state);
  return *frame_;
}

}  // namespace mka
