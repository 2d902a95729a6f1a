// Diplomacy: wars, truces, vassals, grudges, revolts and the collapse of countries.

#include <algorithm>

#include "common.hpp"

namespace realm {
namespace {

constexpr std::int32_t decisive_score = 4;

struct PeaceTalks {
  Id<War> war;

  static constexpr auto record = describe("peace_talks", "war");
};

struct TruceEnds {
  Id<Country> a;
  Id<Country> b;

  static constexpr auto record = describe("truce_ends", "a", "b");
};

struct Peace {
  Id<War> war;

  static constexpr auto record = describe("peace", "war");
};

bool declare_war(DeclareWar command, Entities<Country> countries, Index<War::Attacker> attacks_by,
                 Read<War::Defender> defender, ReadLinks<Truce> truces,
                 WriteLinks<VassalOf> vassals, Create<War::Attacker, War::Defender> create,
                 WriteVar<WarsFought> wars_fought) {
  const auto [us, them] = command;
  if (!countries.find(us) || !countries.find(them) || us == them || truces.has(us, them) ||
      vassals.has(them, us) || Fronts{attacks_by, defender}.is_at_war(us, them)) {
    return false;
  }
  vassals.unlink(us, them);
  create(us, them);
  wars_fought.add(the_world, 1);
  return true;
}

/// Runs at the end of each step, when the day's new wars have their rows.
void schedule_talks(Now now, Entities<War> wars, WriteAny<War::Talks> talks,
                    Timers<PeaceTalks> timers) {
  for (auto war : wars) {
    if (talks.get(war) == TimerId{})
      talks[war] = timers.set(now.date + 3 * days_per_year, {war.id()});
  }
}

void start_peace_talks(PeaceTalks talks, Emit<Peace> peace) { peace(talks.war); }

void update_war_score(Conquered event, Index<War::Attacker> attacks_by,
                      Read<War::Defender> defender, WriteAny<War::Score> score) {
  const Fronts fronts{attacks_by, defender};
  const auto add_score = [&](std::optional<Row<War>> war, std::int64_t points) {
    if (war) score[*war] = static_cast<std::int32_t>(score.get(*war) + points);
  };
  add_score(fronts.find_attack(event.winner, event.loser), 1);
  add_score(fronts.find_attack(event.loser, event.winner), -1);
}

void add_grudge(Conquered event, WriteVar<Grudges> grudges, WriteVar<Prestige> prestige,
                WriteAny<Province::Unrest> unrest) {
  grudges.add(event.loser, event.winner, 10);
  prestige.add(event.winner, 5);
  unrest[event.province] += 10;
}

void end_decided_wars(Rows<War> wars, Read<War::Score> score, Emit<Peace> peace) {
  for (auto war : wars) {
    if (score[war] >= decisive_score || score[war] <= -decisive_score) peace(war.id());
  }
}

void make_peace(Peace peace, Now now, Entities<War> wars, Read<War::Attacker> attacker,
                Read<War::Defender> defender, Read<War::Score> score, Read<War::Talks> talks,
                WriteLinks<Truce> truces, WriteLinks<VassalOf> vassals,
                Timers<PeaceTalks> talk_timers, Timers<TruceEnds> truce_timers,
                Destroy<War> destroy) {
  const auto war = wars.find(peace.war);
  if (!war) return;
  const Id<Country> a = attacker[*war];
  const Id<Country> b = defender[*war];
  talk_timers.cancel(talks[*war]);
  destroy(peace.war);
  if (truces.has(a, b)) return;

  const Date until = now.date + 5 * days_per_year;
  truces.link(a, b, until);
  truces.link(b, a, until);
  truce_timers.set(until, {a, b});
  if (score[*war] >= decisive_score && vassals.from(a).empty() && vassals.from(b).empty() &&
      vassals.to(b).empty()) {
    vassals.link(b, a, now.date);
  }
}

void end_truce(TruceEnds truce, WriteLinks<Truce> truces) {
  truces.unlink(truce.a, truce.b);
  truces.unlink(truce.b, truce.a);
}

/// Vassals pay 10% of their treasury, and become independent after 30 years.
void pay_tribute(Now now, Entities<Country> countries, WriteLinks<VassalOf> vassals,
                 WriteAny<Country::Treasury> treasury) {
  for (auto vassal : countries) {
    for (auto [overlord, since] : vassals.from(vassal)) {
      const Fixed tribute = treasury.get(vassal) / 10;
      treasury[vassal] -= tribute;
      treasury[countries.find(overlord).value()] += tribute;
      if (since < now.date - 30 * days_per_year) vassals.unlink(vassal, overlord);
    }
  }
}

void spend_on_prestige(Rows<Country> countries, Write<Country::Treasury> treasury,
                       WriteVar<Prestige> prestige) {
  for (auto country : countries) {
    const Fixed spent = std::max<Fixed>(treasury[country], 0) / 5;
    treasury[country] -= spent;
    prestige.add(country, sqrt(spent));
  }
}

/// Reduces each grudge, and sets the rival to the country with the largest one.
void decay_grudges(Rows<Country> countries, WriteVar<Grudges> grudges, WriteVar<Rival> rival) {
  for (auto country : countries) {
    Fixed max_grudge;
    rival.erase(country);
    for (auto [other, grudge] : grudges.entries(country)) {
      if (grudge > max_grudge) {
        max_grudge = grudge;
        rival.set(country, other);
      }
      grudge < 2 ? grudges.erase(country, other)
                 : grudges.set(country, other, grudge * Fixed::ratio(9, 10));
    }
  }
}

void update_unrest(Rows<Province> provinces, Entities<Country> countries,
                   Read<Province::Owner> owner, Read<Country::Tax> tax,
                   Read<Country::Extent> extent, Write<Province::Unrest> unrest) {
  for (auto province : provinces) {
    const auto country = countries.find(owner[province]);
    const Fixed grievance = country ? tax[*country] / 2 + extent[*country] - 20 : 100;
    unrest[province] += (std::max<Fixed>(grievance, 0) - unrest[province]) / 24;
  }
}

struct Revolt {
  Ref<Province> province;

  static constexpr auto record = describe("revolt", "province");
};

void start_revolts(Rows<Province> provinces, Random<"revolt"> rng, Read<Province::Unrest> unrest,
                   Send<Revolt> revolt) {
  for (auto province : provinces) {
    if (rng.chance(province, unrest[province].floor(), 30'000)) revolt(province.ref());
  }
}

/// Creates a country from the revolting province and its neighbours that have the same owner.
void create_rebel_country(Revolt revolt, Now now, ReadLinks<Border> borders,
                          Read<Province::Name> name, WriteAny<Province::Owner> owner,
                          CreateCountry create, WriteVar<Grudges> grudges) {
  const Id<Country> master = owner.get(revolt.province);
  const Id<Country> rebels = create(name[revolt.province], revolt.province, 10, 1, now.date);
  owner[revolt.province] = rebels;
  for (auto [neighbour, days] : borders.from(revolt.province)) {
    if (owner.get(neighbour) == master) owner[neighbour] = rebels;
  }
  grudges.add(rebels, master, 20);
}

/// Updates each country's province count and capital. Destroys a country without provinces, which
/// cascades to its court, armies and wars.
void update_territories(Rows<Country> countries, Index<Province::Owner> provinces_by_owner,
                        Write<Country::Extent> extent, WriteSome<Country::Capital> capital,
                        Destroy<Country> destroy) {
  for (auto country : countries) {
    std::size_t provinces = 0;
    bool owns_capital = false;
    for (auto province : provinces_by_owner[country]) {
      ++provinces;
      owns_capital = owns_capital || province.ref() == capital.get(country);
    }
    extent[country] = static_cast<std::int16_t>(provinces);
    if (provinces == 0) {
      destroy(country);
    } else if (!owns_capital) {
      capital[country] = provinces_by_owner[country].front().ref();
    }
  }
}

}  // namespace

void define_diplomacy(Game& game) {
  game.system<end_decided_wars>("surrender", Every::week);
  game.system<pay_tribute>("tribute", Every::year);
  game.system<spend_on_prestige>("court", Every::year);
  game.system<decay_grudges>("grudges", Every::year);
  game.system<update_unrest>("unrest", Every::month);
  game.system<start_revolts>("revolts", Every::month);
  game.system<update_territories>("survey", {Every::week, 16});
  game.command<declare_war>();
  game.hook<schedule_talks>("schedule_talks", Point::step_end);
  game.timer<start_peace_talks>();
  game.timer<end_truce>();
  game.message<create_rebel_country>();
  game.on<update_war_score>("keep_score");
  game.on<add_grudge>("bear_grudge");
  game.on<make_peace>("make_peace");
}

}  // namespace realm
