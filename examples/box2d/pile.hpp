#pragma once

#include <box2d/box2d.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <span>
#include <vector>

// A game as a studio might already have it: a bin full of crates in Box2D. Each player steers one.

namespace pile {

inline constexpr std::uint32_t player_count = 2;
inline constexpr int column_count = 40;
inline constexpr int crate_count = 1'000;

struct Pile {
  explicit Pile(std::uint64_t seed) {
    world.SetAllowSleeping(false);
    const b2BodyDef fixed;
    const b2Vec2 corners[] = {
        {-1, 0}, {-1, 200}, {column_count * 1.05F + 1, 200}, {column_count * 1.05F + 1, 0}};
    b2ChainShape bin;
    bin.CreateLoop(corners, 4);
    world.CreateBody(&fixed)->CreateFixture(&bin, 0);

    std::mt19937_64 random(seed);
    b2PolygonShape square;
    square.SetAsBox(0.5F, 0.5F);
    for (int index = 0; index < crate_count; ++index) {
      const auto [row, column] = std::div(index, column_count);
      const float shift = static_cast<float>(random() % 40) / 1'000 + (row % 2 == 0 ? 0 : 0.5F);
      b2BodyDef crate;
      crate.type = b2_dynamicBody;
      crate.position = {static_cast<float>(column) * 1.05F + shift, static_cast<float>(row) + 0.5F};
      bodies.emplace_back(world.CreateBody(&crate))->CreateFixture(&square, 1);
    }
  }

  /// Applies `packet`, a joystick position with one signed byte for each axis, to `player`'s crate.
  bool apply_input(std::span<const std::byte> packet, std::uint32_t player) {
    if (packet.size() != 2 || player >= player_count) return false;
    const auto read_axis = [&](std::size_t index) {
      return static_cast<float>(std::to_integer<std::int8_t>(packet[index]));
    };
    bodies[crate_count - 1 - player * column_count / 2]->ApplyForceToCenter(
        {read_axis(0), read_axis(1)}, true);
    return true;
  }

  void tick() { world.Step(1.0F / 60, 8, 3); }

  b2World world{{0, -10}};
  std::vector<b2Body*> bodies;
};

}  // namespace pile
