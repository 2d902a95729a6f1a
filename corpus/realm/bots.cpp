// The bots. They read the world between steps and act only through commands, so a replay does not
// run them. They deliberately issue some commands that the handlers reject.

#include "common.hpp"

namespace realm {
namespace {

std::uint32_t get_player(Id<Country> country) { return get_id_slot(country.raw()); }

void run_steward_bot(Now now, Entities<Country> countries, Random<"steward"> rng,
                     Issue<SetTax> set_tax) {
  for (auto country : countries) {
    if (!rng.chance(country, now.days, 700)) continue;
    set_tax(get_player(country),
            {country, static_cast<std::uint8_t>(rng.between(country, 5, 35, 1))});
  }
}

void run_matchmaker_bot(Now now, Entities<Country> countries, Entities<Character> characters,
                        Random<"matchmaker"> rng, Index<Character::Court> courtiers_by_country,
                        Read<Character::Gender> sex, Read<Character::Spouse> spouse,
                        Issue<Marry> marry) {
  for (auto country : countries) {
    if (!rng.chance(country, now.days, 200)) continue;
    for (auto bride : courtiers_by_country[country]) {
      if (sex[bride] != Sex::female || spouse[bride]) continue;
      const auto groom = characters[rng.pick(bride, characters.size())];
      if (sex[groom] == Sex::male) marry(get_player(country), {bride, groom});
    }
  }
}

/// Attacks its rival if they share a border, or else the last smaller neighbour that it sees.
void run_warlord_bot(Now now, Entities<Country> countries, Random<"warlord"> rng,
                     Index<Province::Owner> provinces_by_owner, Read<Province::Owner> owner,
                     Read<Country::Extent> extent, ReadLinks<Border> borders, ReadVar<Rival> rival,
                     Issue<DeclareWar> declare_war) {
  for (auto country : countries) {
    if (!rng.chance(country, now.days, 1'500)) continue;
    Id<Country> victim;
    for (auto province : provinces_by_owner[country]) {
      for (auto [neighbour, days] : borders.from(province)) {
        const auto other = countries.find(owner[neighbour]);
        if (!other || other == country || (victim && victim == rival.get(country))) continue;
        if (extent[*other] <= extent[country] || other->id() == rival.get(country)) victim = *other;
      }
    }
    if (victim) declare_war(get_player(country), {country, victim});
  }
}

/// Each side of a war raises armies where its land meets the enemy's.
void run_marshal_bot(Now now, Entities<War> wars, Entities<Country> countries,
                     Random<"marshal"> rng, Read<War::Attacker> attacker,
                     Read<War::Defender> defender, Index<Province::Owner> provinces_by_owner,
                     Read<Province::Owner> owner, Read<Country::Extent> extent,
                     ReadLinks<Border> borders, Issue<Muster> muster) {
  for (auto war : wars) {
    if (!rng.chance(war, now.days, 90)) continue;
    const bool attacking = rng.chance(war, 1, 2, 1);
    const Id<Country> us = attacking ? attacker[war] : defender[war];
    const Id<Country> them = attacking ? defender[war] : attacker[war];
    std::optional<Ref<Province>> front;
    for (auto province : provinces_by_owner[us]) {
      for (auto [neighbour, days] : borders.from(province)) {
        if (owner[neighbour] == them) front = province.ref();
      }
    }
    if (front) muster(get_player(us), {us, *front, 400 + 200 * extent[countries.find(us).value()]});
  }
}

/// Sends an idle army of a country at war to adjacent enemy land, or else to a random neighbour.
void run_general_bot(Now now, Entities<Army> armies, Random<"general"> rng, Read<Army::Flag> flag,
                     Read<Army::At> location, Read<Army::Goal> goal, Read<Province::Owner> owner,
                     ReadLinks<Border> borders, Index<War::Attacker> attacks_by,
                     Index<War::Defender> attacks_on, Read<War::Defender> defender,
                     Issue<March> march) {
  const Fronts fronts{attacks_by, defender};
  for (auto army : armies) {
    if (location[army] != goal[army] || !rng.chance(army, now.days, 20)) continue;
    const Id<Country> us = flag[army];
    if ((attacks_by[us].empty() && attacks_on[us].empty()) ||
        fronts.is_at_war(us, owner[location[army]]))
      continue;
    Ref<Province> best = location[army];
    std::int64_t best_appeal = -1;
    std::uint32_t draw = 0;
    for (auto [neighbour, days] : borders.from(location[army])) {
      const std::int64_t appeal =
          rng.between(army, 0, 9, ++draw) + (fronts.is_at_war(us, owner[neighbour]) ? 10 : 0);
      if (appeal <= best_appeal) continue;
      best = neighbour;
      best_appeal = appeal;
    }
    march(get_player(us), {army, best});
  }
}

}  // namespace

void define_bots(Game& game) {
  game.bot<run_steward_bot>("steward");
  game.bot<run_matchmaker_bot>("matchmaker");
  game.bot<run_warlord_bot>("warlord");
  game.bot<run_marshal_bot>("marshal");
  game.bot<run_general_bot>("general");
}

}  // namespace realm
