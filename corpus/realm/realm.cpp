#include "realm.hpp"

#include "common.hpp"

namespace realm {
namespace {

StepLength parse_step_length(const std::string& name) {
  if (name == "hour") return {StepUnit::day, 24};
  if (name == "week") return {StepUnit::week};
  if (name == "month") return {StepUnit::month};
  return {StepUnit::day};
}

}  // namespace

void define_game(Game& game) {
  const auto countries =
      static_cast<std::size_t>(game.setting("size", 40, 2, 100'000, "countries at the start"));
  const std::size_t provinces = countries * provinces_per_country;
  game.calendar(Date::of(1444, 11, 11),
                parse_step_length(
                    game.choice("step", {"day", "hour", "week", "month"}, "the length of a step")));

  game.table<Province::Name, Province::Owner, Province::Land, Province::Fertility,
             Province::Rainfall, Province::Food, Province::People, Province::Unrest,
             Province::Selected>({.rows = provinces});
  game.table<Market::Price>({.rows = 1});
  game.table<Pop::Home, Pop::Size, Pop::Wealth, Pop::Culture>({.rows = 8 * provinces});
  game.table<Country::Name, Country::Capital, Country::Ruler, Country::Treasury, Country::Tax,
             Country::Extent, Country::Founded>({.rows = 2 * countries, .archive = true});
  game.table<Character::Name, Character::Court, Character::Born, Character::Gender,
             Character::Skill, Character::Gold, Character::Father, Character::Mother,
             Character::Spouse>({.rows = 16 * countries, .archive = true});
  game.table<Army::Flag, Army::General, Army::At, Army::Goal, Army::Men, Army::Morale,
             Army::Marched>({.rows = 2 * countries});
  game.table<War::Attacker, War::Defender, War::Score, War::Talks>({.rows = countries});
  game.relations<Border, VassalOf, Truce>();
  game.variables<Prestige, Plague, Rival, LateRulers, Grudges, WarsFought>();

  define_start(game);
  define_economy(game);
  define_dynasties(game);
  define_warfare(game);
  define_diplomacy(game);
  define_bots(game);
  define_checks(game);
}

}  // namespace realm
