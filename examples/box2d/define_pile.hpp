#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/attach.hpp>

#include "pile.hpp"

inline void describe(mka::Describe<b2Vec2>& vector) {
  vector.field("x", &b2Vec2::x).field("y", &b2Vec2::y);
}

namespace pile {

inline void describe(mka::Describe<Pile>& state) {
  const auto set_position = [](b2Body& body, b2Vec2 to) { body.SetTransform(to, body.GetAngle()); };
  const auto set_angle = [](b2Body& body, float to) { body.SetTransform(body.GetPosition(), to); };
  state.table("bodies", &Pile::bodies)
      .field("position", &b2Body::GetPosition, set_position)
      .field("angle", &b2Body::GetAngle, set_angle)
      .field("velocity", &b2Body::GetLinearVelocity, &b2Body::SetLinearVelocity)
      .field("spin", &b2Body::GetAngularVelocity, &b2Body::SetAngularVelocity);
  state.fixed_size("bodies");  // No body is created or destroyed after the start.
}

inline void send_stick_input(const Pile& /*pile*/, mka::BotOrders& orders) {
  for (std::uint32_t player = 0; player < player_count; ++player) {
    const std::uint64_t phase = orders.clock().step * (3 + player);
    orders.send(player, "stick",
                std::array{static_cast<std::byte>(phase), static_cast<std::byte>(phase / 2)});
  }
}

inline void define_game(mka::Attach<Pile>& game) {
  game.start([](std::uint64_t seed) { return std::make_unique<Pile>(seed); });
  game.input("stick", &Pile::apply_input);
  game.step(&Pile::tick);
  game.bot("players", send_stick_input);

  // A common mistake. Box2D also stores contacts, their order and their last impulses, so a loaded
  // game has the same fingerprint and then diverges. An audit detects that.
  if (game.choice("restore", {"nothing", "bodies"}, "What a load writes back") == "bodies")
    game.restorable();
}

}  // namespace pile
