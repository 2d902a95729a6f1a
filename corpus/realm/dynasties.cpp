// Characters: birth, marriage, inheritance, succession and death. Dead characters are archived.

#include <algorithm>
#include <array>

#include "common.hpp"

namespace realm {
namespace {

constexpr std::size_t min_court_size = 5;
constexpr std::size_t max_court_size = 12;

std::int64_t count_years_since(Date date, Now now) {
  return (std::int64_t{now.date.days} - date.days) / days_per_year;
}

/// Creates a character from the random draws of `seed`, starting at `first_draw`.
template <class Rng, class Seed>
Id<Character> create_random_character(CreateCharacter create, WriteText text, Rng rng, Seed seed,
                                      std::uint32_t first_draw, Id<Country> court, Date born,
                                      Id<Character> father = {}, Id<Character> mother = {}) {
  return create(make_name(text, rng.pick(seed, name_count, first_draw)), court, born,
                rng.chance(seed, 1, 2, first_draw + 1) ? Sex::female : Sex::male,
                static_cast<std::int8_t>(rng.between(seed, -5, 10, first_draw + 2)), father,
                mother);
}

/// Fills each court to `min_court_size`. Runs once rather than in batches, as it creates entities.
void invite_nobles(Now now, Entities<Country> countries,
                   Index<Character::Court> courtiers_by_country, Random<"nobles"> rng,
                   WriteText text, CreateCharacter create) {
  for (auto country : countries) {
    for (auto index = static_cast<std::uint32_t>(courtiers_by_country[country].count());
         index < min_court_size; ++index) {
      const auto age =
          static_cast<std::int32_t>(rng.between(country, adult_days, 3 * adult_days, 4 * index));
      create_random_character(create, text, rng, country, 4 * index + 1, country, now.date - age);
    }
  }
}

void age_characters(Rows<Character> characters, Now now, Random<"death"> rng,
                    Read<Character::Born> born, Destroy<Character> destroy) {
  for (auto character : characters) {
    const std::int64_t past_prime =
        std::max<std::int64_t>(count_years_since(born[character], now) - 35, 0);
    if (rng.chance(character, 8 + past_prime * past_prime / 8, 12'000)) destroy(character);
  }
}

void earn_gold(Rows<Character> characters, Read<Character::Skill> skill,
               Write<Character::Gold> gold) {
  for (auto character : characters) gold[character] += 6 + skill[character] - gold[character] / 10;
}

bool marry_characters(Marry command, Now now, Entities<Character> characters,
                      Read<Character::Born> born, Read<Character::Gender> sex,
                      WriteAny<Character::Spouse> spouse) {
  const auto bride = characters.find(command.bride);
  const auto groom = characters.find(command.groom);
  const auto is_eligible = [&](Row<Character> character, Sex required_sex) {
    return sex[character] == required_sex && !spouse.get(character) &&
           born[character] <= now.date - adult_days;
  };
  if (!bride || !groom || !is_eligible(*bride, Sex::female) || !is_eligible(*groom, Sex::male))
    return false;
  spouse[*bride] = command.groom;
  spouse[*groom] = command.bride;
  return true;
}

/// First the message that starts a pregnancy, then the timer that ends it.
struct Birth {
  Id<Character> mother;
  Id<Character> father;

  static constexpr auto record = describe("birth", "mother", "father");
};

void conceive_children(Rows<Character> characters, Now now, Random<"conception"> rng,
                       Read<Character::Gender> sex, Read<Character::Born> born,
                       Read<Character::Spouse> spouse, Read<Character::Court> court,
                       Index<Character::Court> courtiers_by_country, Send<Birth> send_birth) {
  for (auto mother : characters) {
    if (sex[mother] != Sex::female || !spouse[mother] || count_years_since(born[mother], now) > 42)
      continue;
    if (rng.chance(mother, 1, 40) && courtiers_by_country[court[mother]].count() < max_court_size) {
      send_birth(mother.id(), spouse[mother]);
    }
  }
}

void schedule_birth(Birth birth, Now now, Timers<Birth> timers) {
  timers.set(now.date + 270, birth);
}

void create_child(Birth birth, Now now, Entities<Character> characters,
                  Read<Character::Court> court, Random<"birth"> rng, WriteText text,
                  CreateCharacter create) {
  if (const auto mother = characters.find(birth.mother)) {
    create_random_character(create, text, rng, *mother, 0, court[*mother], now.date, birth.father,
                            birth.mother);
  }
}

void distribute_estate(Deleted<Character> dead, ReadArchive<Character::Gold> estate,
                       Index<Character::Father> children_by_father,
                       Index<Character::Mother> children_by_mother,
                       WriteAny<Character::Gold> gold) {
  const std::size_t heir_count =
      children_by_father[dead.id].count() + children_by_mother[dead.id].count();
  if (heir_count == 0) return;
  const Fixed share = estate[dead.id].value() / heir_count;
  for (auto child : children_by_father[dead.id]) gold[child] += share;
  for (auto child : children_by_mother[dead.id]) gold[child] += share;
}

/// Gives each country without a ruler the late ruler's eldest child at court, or else the eldest
/// courtier.
void choose_successors(Entities<Country> countries, Entities<Character> characters,
                       Index<Character::Court> courtiers_by_country, Read<Character::Father> father,
                       Read<Character::Mother> mother, Read<Character::Born> born,
                       WriteAny<Country::Ruler> ruler, Emit<Crowned> crowned) {
  for (auto country : countries) {
    const Id<Character> late = ruler.get(country);
    if (characters.find(late)) continue;
    std::array<Id<Character>, 2 * max_court_size> candidates;
    std::size_t count = 0;
    for (auto courtier : courtiers_by_country[country]) {
      if (count < candidates.size()) candidates[count++] = courtier;
    }
    if (count == 0) continue;
    sort_by(std::span(candidates).first(count), [&](Id<Character> id) {
      const Row<Character> character = characters.find(id).value();
      return std::pair(father[character] != late && mother[character] != late, born[character]);
    });
    ruler[country] = candidates[0];
    crowned(country.id(), late);
  }
}

void record_late_ruler(Crowned event, WriteVar<LateRulers> late_rulers,
                       WriteVar<Prestige> prestige) {
  if (!event.predecessor) return;
  if (late_rulers.size(event.country) == 5)
    late_rulers.remove(event.country, late_rulers.get(event.country, 0));
  late_rulers.append(event.country, event.predecessor);
  prestige.set(event.country, prestige.get(event.country) / 2);
}

}  // namespace

void define_dynasties(Game& game) {
  game.start<invite_nobles>("first_nobles");
  game.start<choose_successors>("first_rulers");
  game.system<invite_nobles>("nobles", Every::month);
  game.system<age_characters>("age", Every::month);
  game.system<earn_gold>("estates", Every::year);
  game.system<conceive_children>("conception", Every::month);
  game.system<choose_successors>("succession", Every::week);
  game.command<marry_characters>();
  game.message<schedule_birth>();
  game.timer<create_child>();
  game.on<distribute_estate>("inherit");
  game.on<record_late_ruler>("mourn");
}

}  // namespace realm
