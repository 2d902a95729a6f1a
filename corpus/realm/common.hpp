#pragma once

#include <optional>

#include "records.hpp"

// Declarations that the game's source files share.

namespace realm {

inline constexpr std::size_t provinces_per_country = 12;
inline constexpr std::size_t name_count = 256;
inline constexpr int adult_days = 16 * days_per_year;

void define_start(Game& game);
void define_economy(Game& game);
void define_dynasties(Game& game);
void define_warfare(Game& game);
void define_diplomacy(Game& game);
void define_bots(Game& game);
void define_checks(Game& game);

/// Adds the name with index `number`, which is below `name_count`, to `text` and returns it.
Text make_name(WriteText text, std::size_t number);

using CreateCharacter =
    Create<Character::Name, Character::Court, Character::Born, Character::Gender, Character::Skill,
           Character::Father, Character::Mother>;
using CreateCountry =
    Create<Country::Name, Country::Capital, Country::Tax, Country::Extent, Country::Founded>;

/// Finds the wars between countries through the indices of the wars table.
struct Fronts {
  Index<War::Attacker> attacks_by;
  Read<War::Defender> defender;

  std::optional<Row<War>> find_attack(Id<Country> by, Id<Country> on) const {
    for (auto war : attacks_by[by]) {
      if (defender[war] == on) return war;
    }
    return std::nullopt;
  }

  bool is_at_war(Id<Country> a, Id<Country> b) const {
    return find_attack(a, b) || find_attack(b, a);
  }
};

}  // namespace realm
