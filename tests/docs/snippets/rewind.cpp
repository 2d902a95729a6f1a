// The code blocks of docs/rewind.md.

#include <cstdint>
#include <memory>
#include <mka/frames.hpp>
#include <mka/game.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/state/kept_state.hpp>
#include <mka/world.hpp>
#include <span>

namespace docs::rewind {

struct Pop : mka::Table<"pops"> {
  using Size = mka::Column<Pop, "size", std::int32_t>;
};

void show_preview(const mka::World& world);
void render_population(const mka::Read<Pop::Size>& sizes);

void undo_step(mka::World& world, std::span<const mka::Command> commands) {
  mka::Rewinder rewinder(world, {.steps = 200, .budget_bytes = 500'000'000});
  world.step(commands);
  rewinder.keep();  // After each step that you may want to return to.
  rewinder.rewind_to(world.clock().step - 1);
}

void preview_step(mka::World& world, std::span<const mka::Command> commands) {
  const std::shared_ptr<const mka::KeptState> checkpoint = world.keep();
  world.step(commands);
  show_preview(world);
  world.restore(*checkpoint);
}

void publish_frame(mka::World& world, std::span<const mka::Command> commands) {
  mka::Frames frames(world);

  // On the game's thread:
  world.step(commands);
  frames.publish();

  // On one other thread:
  const mka::World& frame = frames.latest();
  render_population(frame.get<mka::Read<Pop::Size>>());
}

}  // namespace docs::rewind
