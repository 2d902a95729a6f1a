#include <mka/diff/ticket.hpp>
#include <mka/replay/recorder.hpp>
#include <span>
#include <utility>
#include <vector>

#include "games.hpp"

namespace hosted {
namespace {

constexpr std::int32_t special_frame = 5;
std::int32_t special_bonus = 0;

}  // namespace

void define_fighter(mka::Attach<Fighter>& game) {
  const auto fault = game.setting("fault", 0, 0, 2, "The member that affects the score");
  game.state().value("frame", &Fighter::frame).value("score", &Fighter::score);
  game.start([](std::uint64_t /*seed*/) { return Fighter{}; });
  game.restorable();
  game.input("taunt", [](Fighter& /*fighter*/, std::span<const std::byte> /*input*/) {});
  game.input("special", [fault](Fighter& fighter, std::span<const std::byte> /*input*/) {
    fighter.special_frames |= std::uint64_t{1} << (fighter.frame % 64);
    if (fighter.frame != special_frame) return;
    const bool was_used = std::exchange(fighter.has_used_special, true);
    fighter.score += (fault == 1 && was_used ? 0 : 10) + special_bonus;
  });
  game.step([fault](Fighter& fighter) {
    if (fault == 2 && (fighter.special_frames >> (fighter.frame % 64) & 1) != 0) ++fighter.score;
    ++fighter.frame;
  });
  game.bot("script", [](Fighter& fighter, mka::BotOrders& orders) {
    if (fighter.frame == special_frame) orders.send(0, "special", {});
  });
}

void record_fighter_session(std::size_t taunt_step, std::int32_t bonus) {
  const auto game = mka::Catalog{{{"fighter", "", mka::attach(define_fighter)}}}.define(
      "fighter", {{"fault", "1"}});
  const auto host_world = game->create(1, {});
  const auto guest_world = game->create(1, {});
  mka::Recorder recorder("guest.mkr", *guest_world);
  mka::LiveSession host(*host_world, mka::LiveRole::host);
  mka::LiveSession guest(*guest_world, mka::LiveRole::guest,
                         {.step = [&](auto commands) { return recorder.step(commands); }});
  const auto exchange_bytes = [&] {
    for (int round = 0; round < 10; ++round) {
      host.receive(0, guest.outgoing(0));
      guest.receive(0, host.outgoing(0));
    }
  };
  host.add_peer(0);
  guest.add_peer(0);
  exchange_bytes();

  // The guest predicts all but the taunt. That changes no state, so its prediction of step 6 is the
  // state that later repairs it.
  std::vector<std::vector<mka::Command>> commands(8);
  commands[special_frame] = {mka::input_for(*game, "special", {})};
  for (const auto& step_commands : commands) guest.predict(step_commands);
  commands.at(taunt_step - 1).push_back(mka::input_for(*game, "taunt", {}));
  for (const auto& step_commands : commands) host.step(step_commands);
  special_bonus = bonus;
  for (const auto& step_commands : commands) guest.step(step_commands);
  exchange_bytes();
  recorder.finish();
  while (const auto event = guest.next_event()) {
    if (event->desync)
      mka::write_ticket(*event->desync, mka::real_file_system().open("guest.mkr"), "guest.mkt");
  }
}

}  // namespace hosted
