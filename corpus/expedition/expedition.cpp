// Attaches the game in world.hpp. Its state has many kinds of member, so that the golden files
// compare each of them across platforms.

#include "expedition.hpp"

#include <mka/attach.hpp>
#include <optional>
#include <string>

#include "world.hpp"

namespace expedition {

void describe(mka::Describe<Point>& point) {
  point.field("x", &Point::x);
  point.field("y", &Point::y);
}

void describe(mka::Describe<Resting>& resting) {
  resting.field("remaining_steps", &Resting::remaining_steps);
}

void describe(mka::Describe<Walking>& walking) {
  walking.field("destination", &Walking::destination);
}

void describe(mka::Describe<Gathering>& gathering) {
  gathering.field("resource", &Gathering::resource);
}

void describe(mka::Describe<World>& world) {
  world.value("random_state", &World::random_state)
      .value("next_explorer_id", &World::next_explorer_id);
  world.table("tiles", &World::tiles)
      .field("terrain", &Tile::terrain)
      .field("deposit", &Tile::deposit);
  world.table("camps", &World::camps)
      .field("position", &Camp::position)
      .field("stock", &Camp::stock)
      .name_indices<Resource>("stock")
      .field("morale", &Camp::morale);
  world.table("explorers", &World::explorers, mka::key("id", &Explorer::id))
      .field("name", &Explorer::name)
      .constant("profession", &Explorer::profession, professions)
      .pointer("camp", &Explorer::camp, "camps")
      .field("position", &Explorer::position)
      .field("activity", &Explorer::activity)
      .field("waypoints", &Explorer::waypoints)
      .field("conditions", &Explorer::conditions)
      .name_values<Condition>("conditions")
      .field("cargo", &Explorer::cargo)
      .field("cargo_amount", &Explorer::cargo_amount)
      .field("contract_steps", &Explorer::contract_steps);
}

void describe(mka::Describe<Hire>& command) {
  command.field("name", &Hire::name)
      .field("camp", &Hire::camp)
      .field("contract_steps", &Hire::contract_steps);
}

void describe(mka::Describe<AddWaypoint>& command) {
  command.field("explorer_id", &AddWaypoint::explorer_id).field("position", &AddWaypoint::position);
}

namespace {

/// Some of its waypoints are off the map, so recordings have rejected commands.
void send_leader_commands(const World& world, mka::BotOrders& orders) {
  const std::uint64_t step = orders.clock().step;
  if (step % 10 == 0) {
    orders.send(0, Hire{"Guide " + std::to_string(step), step % 20 == 0 ? "Base" : "Ridge",
                        static_cast<std::int32_t>(20 + step % 37)});
  }
  if (step % 2 == 1 && !world.explorers.empty()) {
    const auto index = static_cast<std::size_t>(step / 2 % world.explorers.size());
    const Point position{static_cast<float>(step % 23), static_cast<float>(step % 11) + 0.25F};
    orders.send(1, AddWaypoint{world.explorers[index].id, position});
  }
}

std::optional<std::string> check_explorers(const World& world) {
  for (const Explorer& explorer : world.explorers) {
    if (!is_on_map(explorer.position)) return explorer.name + " has a position off the map";
    if (explorer.profession == nullptr || explorer.camp == nullptr)
      return explorer.name + " has no profession or no camp";
    if (explorer.cargo_amount > explorer.profession->capacity)
      return explorer.name + " has a cargo_amount above the profession's capacity";
  }
  return std::nullopt;
}

void define_game(mka::Attach<World>& game) {
  const auto explorer_count = static_cast<std::uint32_t>(
      game.setting("explorers", 12, 1, 100'000, "The number of explorers at the start"));
  game.start([explorer_count](std::uint64_t seed) { return create_world(seed, explorer_count); });
  game.restorable();
  game.command<Hire>("hire", hire_explorer);
  game.command<AddWaypoint>("add_waypoint", add_waypoint);
  game.step([](World& world) {
    update_explorers(world);
    mka::end_part("explorers");
    feed_explorers(world);
    mka::end_part("food");
    regrow_deposits(world);
    mka::end_part("deposits");
  });
  game.bot("leader", send_leader_commands);
  game.invariant("explorers_are_valid", check_explorers);
}

}  // namespace

mka::GameEntry create_game_entry() {
  return {"expedition", "explorers in plain structs, attached to MKA", mka::attach(define_game)};
}

}  // namespace expedition
