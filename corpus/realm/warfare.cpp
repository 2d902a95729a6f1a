// Armies: recruitment, movement, battles and sieges.

#include <algorithm>

#include "common.hpp"

namespace realm {
namespace {

constexpr Fixed cost_per_man = Fixed::ratio(1, 20);
constexpr Fixed min_army_size = 200;

bool muster_army(Muster command, Entities<Country> countries, Read<Province::Owner> owner,
                 Index<Character::Court> courtiers_by_country, Index<Army::General> led_by,
                 WriteAny<Country::Treasury> treasury,
                 Create<Army::Flag, Army::General, Army::At, Army::Goal, Army::Men> create) {
  const auto country = countries.find(command.country);
  const Fixed cost = command.men * cost_per_man;
  if (!country || owner[command.province] != command.country || command.men < min_army_size ||
      cost > treasury.get(*country)) {
    return false;
  }
  Id<Character> general;
  for (auto courtier : courtiers_by_country[command.country]) {
    if (led_by[courtier].empty()) general = courtier;
  }
  treasury[*country] -= cost;
  create(command.country, general, command.province, command.province, command.men);
  return true;
}

bool order_march(March command, Entities<Army> armies, ReadLinks<Border> borders,
                 Read<Army::At> location, WriteAny<Army::Goal> goal,
                 WriteAny<Army::Marched> marched) {
  const auto army = armies.find(command.army);
  if (!army || !borders.has(location[*army], command.to)) return false;
  goal[*army] = command.to;
  marched[*army] = 0;
  return true;
}

void move_armies(Rows<Army> armies, Now now, ReadLinks<Border> borders, Read<Army::Goal> goal,
                 WriteSome<Army::At> location, WriteSome<Army::Marched> marched) {
  for (auto army : armies) {
    const auto days = borders.get(location.get(army), goal[army]);
    if (days && (marched[army] += now.days) >= *days) location[army] = goal[army];
  }
}

void restore_morale(Rows<Army> armies, Write<Army::Morale> morale) {
  for (auto army : armies) morale[army] += (1 - morale[army]) / 32;
}

struct Blow {
  Id<Army> army;
  Fixed losses;

  static constexpr auto record = describe("blow", "army", "losses");
};

/// Each army attacks every enemy in its province. All losses apply at the end of the stage.
void fight_battles(Rows<Army> armies, Now now, Random<"battle"> rng, Index<Army::At> armies_at,
                   Read<Army::At> location, Read<Army::Flag> flag, Read<Army::Men> men,
                   Read<Army::Morale> morale, Read<Army::General> general,
                   Entities<Character> characters, Read<Character::Skill> skill,
                   Index<War::Attacker> attacks_by, Read<War::Defender> defender,
                   Send<Blow> strike) {
  const Fronts fronts{attacks_by, defender};
  for (auto army : armies) {
    for (auto enemy : armies_at[location[army]]) {
      if (enemy == army || !fronts.is_at_war(flag[army], flag[enemy])) continue;
      const auto leader = characters.find(general[army]);
      const Fixed edge =
          morale[army] + rng.fraction(army) + Fixed::ratio(leader ? skill[*leader] : -5, 20);
      strike(enemy.id(), men[army] * std::max<Fixed>(edge, 0) * std::min(now.days, 10) / 40);
    }
  }
}

void apply_losses(Blow blow, Entities<Army> armies, WriteAny<Army::Men> men,
                  WriteAny<Army::Morale> morale, Destroy<Army> destroy) {
  const Row<Army> army = armies.find(blow.army).value();
  morale[army] *= Fixed::ratio(9, 10);
  if ((men[army] -= blow.losses) < min_army_size) destroy(blow.army);
}

struct Assault {
  Ref<Province> province;
  Id<Country> by;

  static constexpr auto record = describe("assault", "province", "by");
};

void besiege_provinces(Rows<Army> armies, Now now, Random<"siege"> rng, Read<Army::At> location,
                       Read<Army::Flag> flag, Read<Province::Owner> owner,
                       Read<Province::Land> land, Index<War::Attacker> attacks_by,
                       Read<War::Defender> defender, Send<Assault> assault) {
  const Fronts fronts{attacks_by, defender};
  for (auto army : armies) {
    const std::int64_t mean_days = land[location[army]] == Terrain::hills ? 240 : 120;
    if (fronts.is_at_war(flag[army], owner[location[army]]) &&
        rng.chance(army, now.days, mean_days)) {
      assault(location[army], flag[army]);
    }
  }
}

void occupy_province(Assault assault, WriteAny<Province::Owner> owner, Emit<Conquered> conquered) {
  if (owner.get(assault.province) == assault.by) return;
  conquered(assault.province, assault.by, owner.get(assault.province));
  owner[assault.province] = assault.by;
}

struct Wages {
  Id<Army> army;

  static constexpr auto record = describe("wages", "army");
};

void request_wages(Rows<Army> armies, Send<Wages> send) {
  for (auto army : armies) send(army.id());
}

/// Destroys an army whose country cannot pay it.
void pay_wages(Wages wages, Entities<Army> armies, Entities<Country> countries,
               Read<Army::Flag> flag, Read<Army::Men> men, WriteAny<Country::Treasury> treasury,
               Destroy<Army> destroy) {
  const Row<Army> army = armies.find(wages.army).value();
  const auto country = countries.find(flag[army]);
  const Fixed due = men[army] * cost_per_man / 16;
  if (!country || treasury.get(*country) < due) return destroy(wages.army);
  treasury[*country] -= due;
}

}  // namespace

void define_warfare(Game& game) {
  game.system<restore_morale>("rally", Every::step);
  // Runs before marching, while the index of `Army::At` still matches the column.
  game.system<fight_battles>("battles", {Every::day, 32});
  game.system<besiege_provinces>("sieges", Every::week);
  game.system<move_armies>("marching", Every::day);
  game.system<request_wages>("upkeep", Every::month);
  game.command<muster_army>();
  game.command<order_march>();
  game.message<apply_losses>();
  game.message<occupy_province>();
  game.message<pay_wages>();
}

}  // namespace realm
