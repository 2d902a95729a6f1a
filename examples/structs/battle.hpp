#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// A game as a studio might already have it: plain structs in vectors, with strings and pointers.

namespace battle {

struct Point {
  float x = 0;
  float y = 0;
};

enum class Stance : std::uint8_t { attack, hold };

struct Unit {
  std::uint32_t id = 0;
  std::string name;
  std::uint8_t side = 0;
  Stance stance = Stance::attack;
  std::int32_t hp = 0;
  Point position;
  std::vector<Point> orders;  // Waypoints, in order.
  Unit* target = nullptr;
  std::optional<std::int32_t> poison;  // Ticks left.
  std::int32_t kills = 0;
};

struct Battle {
  std::uint64_t rng = 0;
  std::uint32_t next_id = 1;
  std::uint32_t strength = 0;  // Reinforcements keep it at this many units.
  std::vector<Unit> units;
};

struct March {
  std::uint32_t unit = 0;
  Point to;
};

struct Rename {
  std::uint32_t unit = 0;
  std::string name;
};

Battle create_battle(std::uint64_t seed, std::uint32_t strength);
bool add_waypoint(Battle& battle, const March& order);
bool rename_unit(Battle& battle, const Rename& order);

// A tick calls these three functions, in this order.
void move_units(Battle& battle);
void resolve_combat(Battle& battle);
void replace_dead_units(Battle& battle);

}  // namespace battle
