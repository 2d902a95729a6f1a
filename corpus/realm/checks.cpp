// The invariants, and a query for a user interface.

#include <string>

#include "common.hpp"

namespace realm {
namespace {

template <class T>
std::string format_id(Id<T> id) {
  return format_cell(Type::id, id.raw());
}

std::optional<std::string> check_mutual_marriages(Entities<Character> characters,
                                                  Read<Character::Spouse> spouse) {
  for (auto character : characters) {
    const auto other = characters.find(spouse[character]);
    if (spouse[character] && (!other || spouse[*other] != character.id())) {
      return "character " + format_id(character.id()) + " has a marriage that is not mutual";
    }
  }
  return std::nullopt;
}

std::optional<std::string> check_distinct_belligerents(Entities<War> wars,
                                                       Read<War::Attacker> attacker,
                                                       Read<War::Defender> defender) {
  for (auto war : wars) {
    if (attacker[war] == defender[war])
      return "war " + format_id(war.id()) + " has one country on both sides";
  }
  return std::nullopt;
}

/// Returns one line of rulers for each country: "Alric, after Belwen, after Corin".
std::string format_reigns(Entities<Country> countries, Entities<Character> characters,
                          Read<Country::Ruler> ruler, Read<Character::Name> name,
                          ReadArchive<Character::Name> late_name, ReadVar<LateRulers> late_rulers,
                          ReadText text) {
  std::string lines;
  for (auto country : countries) {
    const auto living = characters.find(ruler[country]);
    lines += living ? text[name[*living]] : "Nobody";
    for (auto late : late_rulers.items(country))
      lines.append(", after ").append(text[late_name[late].value_or(Text{})]);
    lines += '\n';
  }
  return lines;
}

}  // namespace

void define_checks(Game& game) {
  game.invariant<check_mutual_marriages>("marriages_are_mutual");
  game.invariant<check_distinct_belligerents>("nobody_fights_themselves");
  game.query<format_reigns>("reigns");
}

}  // namespace realm
