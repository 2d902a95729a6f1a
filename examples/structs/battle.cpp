#include "battle.hpp"

#include <algorithm>
#include <cmath>

namespace battle {
namespace {

constexpr float reach = 4;
constexpr std::size_t max_order_count = 8;

std::uint32_t draw_below(Battle& battle, std::size_t limit) {
  battle.rng = battle.rng * 6'364'136'223'846'793'005U + 1'442'695'040'888'963'407U;
  return static_cast<std::uint32_t>((battle.rng >> 33) % limit);
}

Unit* find_unit(Battle& battle, std::uint32_t id) {
  const auto found = std::ranges::lower_bound(battle.units, id, {}, &Unit::id);
  return found != battle.units.end() && found->id == id ? &*found : nullptr;
}

float compute_distance(Point a, Point b) {
  return std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/// Moves `unit` one unit of distance toward `goal`. Returns true if it is already within `reach`.
bool walk_toward(Unit& unit, Point goal) {
  const float remaining = compute_distance(unit.position, goal);
  if (remaining < reach) return true;
  unit.position.x += (goal.x - unit.position.x) / remaining;
  unit.position.y += (goal.y - unit.position.y) / remaining;
  return false;
}

}  // namespace

Battle create_battle(std::uint64_t seed, std::uint32_t strength) {
  Battle battle{.rng = seed, .strength = strength, .units = {}};
  replace_dead_units(battle);
  return battle;
}

bool add_waypoint(Battle& battle, const March& order) {
  Unit* unit = find_unit(battle, order.unit);
  if (unit == nullptr || unit->orders.size() == max_order_count ||
      !(compute_distance(order.to, {}) < 1'000))
    return false;
  unit->orders.push_back(order.to);
  return true;
}

bool rename_unit(Battle& battle, const Rename& order) {
  Unit* unit = find_unit(battle, order.unit);
  if (unit != nullptr) unit->name = order.name;
  return unit != nullptr;
}

void move_units(Battle& battle) {
  for (Unit& unit : battle.units) {
    if (!unit.orders.empty()) {
      if (walk_toward(unit, unit.orders.front())) unit.orders.erase(unit.orders.begin());
    } else if (unit.target != nullptr && unit.stance == Stance::attack) {
      walk_toward(unit, unit.target->position);
    }
  }
}

void resolve_combat(Battle& battle) {
  for (Unit& unit : battle.units) {
    if (unit.poison) --unit.hp;
    if (unit.poison && --*unit.poison == 0) unit.poison.reset();
    if (unit.target == nullptr) {
      Unit& other = battle.units[draw_below(battle, battle.units.size())];
      if (other.side != unit.side) unit.target = &other;
    } else if (unit.target->hp > 0 &&
               compute_distance(unit.position, unit.target->position) < reach) {
      unit.target->hp -= static_cast<std::int32_t>(1 + draw_below(battle, 6));
      if (draw_below(battle, 20) == 0) unit.target->poison = 5;
      if (unit.target->hp <= 0) ++unit.kills;
    }
  }
}

void replace_dead_units(Battle& battle) {
  // The vector is about to move its units, so the targets are found again by id.
  std::vector<std::uint32_t> targets;
  for (const Unit& unit : battle.units) {
    if (unit.hp > 0) targets.push_back(unit.target == nullptr ? 0 : unit.target->id);
  }
  std::erase_if(battle.units, [](const Unit& unit) { return unit.hp <= 0; });
  while (battle.units.size() < battle.strength) {
    Unit& unit = battle.units.emplace_back();
    unit.id = battle.next_id++;
    unit.side = static_cast<std::uint8_t>(unit.id % 2);
    unit.name = (unit.side == 0 ? "Red " : "Blue ") + std::to_string(unit.id);
    unit.stance = draw_below(battle, 5) == 0 ? Stance::hold : Stance::attack;
    unit.hp = 100;
    unit.position = {unit.side == 0 ? 0.0F : 100.0F, static_cast<float>(draw_below(battle, 100))};
  }
  for (std::size_t index = 0; index < targets.size(); ++index)
    battle.units[index].target = find_unit(battle, targets[index]);
}

}  // namespace battle
