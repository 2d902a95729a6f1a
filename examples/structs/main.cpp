// A restorable game, which supports every `mka` command, including saves and migration.

#include <mka/attach.hpp>
#include <mka/cli.hpp>

#include "battle.hpp"

namespace battle {

void describe(mka::Describe<Point>& point) { point.field("x", &Point::x).field("y", &Point::y); }

void describe(mka::Describe<Battle>& state) {
  state.value("rng", &Battle::rng)
      .value("next_id", &Battle::next_id)
      .value("strength", &Battle::strength);
  state.table("units", &Battle::units, mka::key("id", &Unit::id))
      .field("name", &Unit::name)
      .field("side", &Unit::side)
      .field("stance", &Unit::stance)
      .field("hp", &Unit::hp)
      .field("position", &Unit::position)
      .field("orders", &Unit::orders)
      .pointer("target", &Unit::target, "units")
      .field("poison", &Unit::poison)
      .field("kills", &Unit::kills);  // Saves from before this field load with zeros in it.
}

void describe(mka::Describe<March>& order) {
  order.field("unit", &March::unit).field("to", &March::to);
}
void describe(mka::Describe<Rename>& order) {
  order.field("unit", &Rename::unit).field("name", &Rename::name);
}

void send_general_orders(const Battle& battle, mka::BotOrders& orders) {
  const std::uint64_t step = orders.clock().step;
  const Unit& unit = battle.units[step * 7 % battle.units.size()];
  if (step % 3 == 0) orders.send(unit.side, March{unit.id, {50, static_cast<float>(step % 100)}});
  if (unit.kills > 0) orders.send(unit.side, Rename{unit.id, "Veteran " + std::to_string(unit.id)});
}

std::optional<std::string> check_no_dead_units(const Battle& battle) {
  for (const Unit& unit : battle.units) {
    if (unit.hp <= 0) return unit.name + " is dead, and still on the field";
  }
  return std::nullopt;
}

void define_game(mka::Attach<Battle>& game) {
  const auto units = game.setting("units", 200, 2, 1'000'000, "How many are on the field");
  game.start([units](std::uint64_t seed) {
    return create_battle(seed, static_cast<std::uint32_t>(units));
  });
  game.command<March>("march", add_waypoint);
  game.command<Rename>("rename", rename_unit);
  game.step([](Battle& battle) {
    move_units(battle);
    mka::end_part("move");
    resolve_combat(battle);
    mka::end_part("fight");
    replace_dead_units(battle);
    mka::end_part("reinforce");
  });
  game.restorable();
  game.bot("general", send_general_orders);
  game.invariant("the_dead_leave", check_no_dead_units);
}

}  // namespace battle

int main(int argc, char** argv) {
  return mka::cli::run(
      argc, argv,
      {{"structs", "A battle on vectors of structs", mka::attach(battle::define_game)}});
}
