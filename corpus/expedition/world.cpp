#include "world.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace expedition {
namespace {

constexpr std::uint16_t max_deposit = 40;

/// Returns a number in [0, limit). No expression calls it twice, as compilers differ in their
/// order of evaluation.
std::uint32_t draw_random(World& world, std::size_t limit) {
  world.random_state = world.random_state * 2'862'933'555'777'941'757U + 3'037'000'493U;
  return static_cast<std::uint32_t>((world.random_state >> 32) * limit >> 32);
}

Point draw_random_point(World& world) {
  const std::uint32_t column = draw_random(world, map_width);
  const std::uint32_t row = draw_random(world, map_height);
  return {static_cast<float>(column) + 0.5F, static_cast<float>(row) + 0.5F};
}

Tile& get_tile(World& world, Point point) {
  if (!is_on_map(point)) throw std::out_of_range("get_tile: point is off the map");
  return world.tiles[static_cast<std::size_t>(point.y)][static_cast<std::size_t>(point.x)];
}

std::int64_t& get_stock(Camp& camp, Resource resource) {
  return camp.stock.at(static_cast<std::size_t>(resource));
}

void set_condition(Explorer& explorer, Condition condition, bool is_set) {
  const auto flag = static_cast<std::uint32_t>(condition);
  explorer.conditions = is_set ? explorer.conditions | flag : explorer.conditions & ~flag;
}

Explorer& add_explorer(World& world, std::string name, Camp& camp) {
  Explorer& explorer = world.explorers.emplace_back();
  explorer.id = world.next_explorer_id++;
  explorer.name = std::move(name);
  explorer.profession = &professions[draw_random(world, professions.size())];
  explorer.camp = &camp;
  explorer.position = camp.position;
  return explorer;
}

// Each `advance_activity` runs one step of an activity, and returns the next step's activity.

Activity advance_activity(World& world, Explorer& explorer, Resting resting) {
  if (resting.remaining_steps > 0) return Resting{resting.remaining_steps - 1};
  if (explorer.waypoints.empty()) return Walking{draw_random_point(world)};
  const Point waypoint = explorer.waypoints.front();
  explorer.waypoints.erase(explorer.waypoints.begin());
  return Walking{waypoint};
}

Activity advance_activity(World& world, Explorer& explorer, Walking walking) {
  const bool is_in_swamp = get_tile(world, explorer.position).terrain == Terrain::swamp;
  set_condition(explorer, Condition::wet, is_in_swamp);
  const float speed = explorer.profession->speed * (is_in_swamp ? 0.6F : 1.0F);
  const float delta_x = walking.destination.x - explorer.position.x;
  const float delta_y = walking.destination.y - explorer.position.y;
  const float distance = std::sqrt(delta_x * delta_x + delta_y * delta_y);
  // The margin keeps a rounding error from carrying the explorer past the edge of the map.
  if (distance > speed * 1.25F) {
    explorer.position.x += delta_x * speed / distance;
    explorer.position.y += delta_y * speed / distance;
    return walking;
  }

  explorer.position = walking.destination;
  if (explorer.cargo == Resource::none) {
    constexpr std::array resource_by_terrain{Resource::food, Resource::wood, Resource::ore,
                                             Resource::food};
    const Terrain terrain = get_tile(world, explorer.position).terrain;
    return Gathering{resource_by_terrain.at(static_cast<std::size_t>(terrain))};
  }
  get_stock(*explorer.camp, explorer.cargo) += std::exchange(explorer.cargo_amount, 0);
  if (explorer.cargo == Resource::ore) set_condition(explorer, Condition::famous, true);
  explorer.cargo = Resource::none;
  return Resting{static_cast<std::int32_t>(draw_random(world, 8))};
}

Activity advance_activity(World& world, Explorer& explorer, Gathering gathering) {
  Tile& tile = get_tile(world, explorer.position);
  if (tile.deposit == 0 || explorer.cargo_amount >= explorer.profession->capacity)
    return Walking{explorer.camp->position};
  --tile.deposit;
  explorer.cargo = gathering.resource;
  ++explorer.cargo_amount;
  return gathering;
}

}  // namespace

bool is_on_map(Point point) {
  return point.x >= 0 && point.x < static_cast<float>(map_width) && point.y >= 0 &&
         point.y < static_cast<float>(map_height);
}

World create_world(std::uint64_t seed, std::uint32_t explorer_count) {
  World world;
  world.random_state = seed;
  for (auto& row : world.tiles) {
    for (Tile& tile : row) {
      tile.terrain = static_cast<Terrain>(draw_random(world, 4));
      tile.deposit = static_cast<std::uint16_t>(draw_random(world, max_deposit));
    }
  }
  const std::array camp_names{"Base", "Ridge", "Þórsmörk"};
  for (const char* name : camp_names) world.camps[name].position = draw_random_point(world);
  for (std::uint32_t index = 0; index < explorer_count; ++index) {
    add_explorer(world, "Explorer " + std::to_string(index + 1),
                 world.camps[camp_names[index % camp_names.size()]]);
  }
  return world;
}

bool hire_explorer(World& world, const Hire& command) {
  const auto camp = world.camps.find(command.camp);
  if (camp == world.camps.end() || command.contract_steps <= 0) return false;
  add_explorer(world, command.name, camp->second).contract_steps = command.contract_steps;
  return true;
}

bool add_waypoint(World& world, const AddWaypoint& command) {
  const auto explorer = std::ranges::find(world.explorers, command.explorer_id, &Explorer::id);
  if (explorer == world.explorers.end() || explorer->waypoints.size() >= max_waypoint_count ||
      !is_on_map(command.position))
    return false;
  explorer->waypoints.push_back(command.position);
  return true;
}

void update_explorers(World& world) {
  for (Explorer& explorer : world.explorers) {
    explorer.activity =
        std::visit([&](auto activity) { return advance_activity(world, explorer, activity); },
                   explorer.activity);
    if (explorer.contract_steps) --*explorer.contract_steps;
  }
  std::erase_if(world.explorers,
                [](const Explorer& explorer) { return explorer.contract_steps == 0; });
}

void feed_explorers(World& world) {
  for (Explorer& explorer : world.explorers) {
    if (draw_random(world, 12) != 0) continue;
    std::int64_t& food = get_stock(*explorer.camp, Resource::food);
    const bool has_food = food > 0;
    if (has_food) --food;
    set_condition(explorer, Condition::hungry, !has_food);
    explorer.camp->morale = explorer.camp->morale * 0.97 + (has_food ? 0.03 : 0.0);
  }
}

void regrow_deposits(World& world) {
  Tile& tile = get_tile(world, draw_random_point(world));
  if (tile.deposit < max_deposit) tile.deposit = static_cast<std::uint16_t>(tile.deposit + 5);
}

}  // namespace expedition
