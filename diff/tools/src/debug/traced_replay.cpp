#include <format>
#include <mka/detail/platform/compiler.hpp>
#include <mka/internal/debug/target.hpp>
#include <mka/internal/diff/debug.hpp>
#include <mka/replay/player.hpp>

/// Its frame ends the reported stacks. It is a C symbol, so that a stripped libmka still has it.
extern "C" void mka_debug_step(mka::Player* player, mka::diff::DebugTarget* target);

MKA_NOINLINE void mka_debug_step(mka::Player* player, mka::diff::DebugTarget* target) {
  player->step(target->get_observer());
  target->report_state(player->world());
}

namespace mka {

bool replay_for_debugger(const Recording& recording, const Catalog& catalog) {
  detail::Channel* const channel = diff::get_debug_channel();
  if (channel == nullptr) return false;
  diff::DebugTarget target(*channel, false);
  const std::uint64_t step = target.get_request().step;
  try {
    if (step <= recording.get_first_step() || step > recording.get_last_step()) {
      throw Error(ErrorKind::usage, std::format("the recording does not contain step {}", step),
                  std::format("Choose one from {} to {}", recording.get_first_step() + 1,
                              recording.get_last_step()),
                  recording.get_name());
    }
    // Earlier divergences are ignored.
    Player player(recording, definition_for(recording, catalog), {.threads = 1},
                  target.get_request().starts_at_keyframe != 0 ? step - 1 : 0);
    for (; player.get_current_step() < step - 1; player.step()) detail::write_message(*channel, {});
    player.apply_replacement();
    target.report_state(player.world());
    // The volatile pointer prevents a clone under another name.
    void (*const volatile replay_step)(Player*, diff::DebugTarget*) = mka_debug_step;
    replay_step(&player, &target);
  } catch (const Error& error) {
    target.report_failure(error);
  }
  return true;
}

}  // namespace mka
