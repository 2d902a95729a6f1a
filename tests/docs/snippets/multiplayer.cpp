// The code blocks of docs/multiplayer.md.

#include <cstdint>
#include <mka/diff/live.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/replay/recorder.hpp>
#include <span>

namespace docs::multiplayer {

bool has_commands(std::uint64_t step);
std::span<const mka::Command> get_commands(std::uint64_t step);
std::span<const mka::Command> guess_commands(std::uint64_t step);
void send_reliably(mka::PeerId peer, mka::ByteSpan bytes);

void handle_event(const mka::LiveEvent& event) {
  if (event.desync) {
    mka::write_ticket(*event.desync, mka::real_file_system().open("game.mkr"), "desync.mkt");
  }
}

void run_session(mka::Simulation& world, mka::Recorder& recorder, bool is_host,
                 mka::PeerId connection, mka::ByteSpan bytes, std::span<const mka::PeerId> peers) {
  mka::LiveSession live(world, is_host ? mka::LiveRole::host : mka::LiveRole::guest,
                        {.step = [&](auto commands) { return recorder.step(commands); }});

  live.add_peer(connection);
  live.receive(connection, bytes);
  live.remove_peer(connection);

  while (live.can_step() && has_commands(world.clock().step + 1)) {
    live.step(get_commands(world.clock().step + 1));
  }
  for (const mka::PeerId peer : peers) send_reliably(peer, live.outgoing(peer));
  while (const auto event = live.next_event()) handle_event(*event);
}

void advance_to_frame(mka::LiveSession& live, const mka::Simulation& world, std::uint64_t frame) {
  while (live.can_step() && has_commands(live.get_last_final_step() + 1)) {
    live.step(get_commands(live.get_last_final_step() + 1));
  }
  while (live.can_predict() && world.clock().step < frame) {
    live.predict(guess_commands(world.clock().step + 1));
  }
}

}  // namespace docs::multiplayer
