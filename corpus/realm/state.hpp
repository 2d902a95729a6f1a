#pragma once

#include <cstdint>
#include <mka/game.hpp>

// The game's state: tables, relations and script variables.

namespace realm {

using namespace mka;

struct Country;
struct Character;

enum class Terrain : std::uint8_t { plains, forest, hills };
enum class Sex : std::uint8_t { female, male };

struct Province : Table<"provinces"> {
  using Name = Column<Province, "name", Text>;
  using Owner = Column<Province, "owner", Id<Country>, OnDelete::clear>;
  using Land = Column<Province, "terrain", Terrain>;
  using Fertility = Column<Province, "fertility", Fixed>;
  using Rainfall = Column<Province, "rainfall", float>;
  using Food = Column<Province, "food", Fixed>;  // How many people the harvest feeds.
  using People = Column<Province, "people", Fixed>;
  using Unrest = Column<Province, "unrest", Fixed>;
  using Selected = Column<Province, "selected", std::uint8_t, local>;
};

struct Market : Table<"market"> {
  using Price = Column<Market, "grain_price", double>;
};
inline constexpr Ref<Market> the_market;

struct Pop : Table<"pops", dynamic> {
  using Home = Column<Pop, "province", Ref<Province>, group_key>;
  using Size = Column<Pop, "size", Fixed>;
  using Wealth = Column<Pop, "wealth", Fixed>;
  using Culture = Column<Pop, "culture", std::uint16_t>;
};

struct Country : Table<"countries", dynamic> {
  using Name = Column<Country, "name", Text>;
  using Capital = Column<Country, "capital", Ref<Province>>;
  // Retained when the ruler dies, so that the succession can find their children.
  using Ruler = Column<Country, "ruler", Id<Character>, OnDelete::keep>;
  using Treasury = Column<Country, "treasury", Fixed>;
  using Tax = Column<Country, "tax", std::uint8_t>;  // Percent.
  using Extent = Column<Country, "provinces", std::int16_t>;
  using Founded = Column<Country, "founded", Date>;
};

struct Character : Table<"characters", dynamic> {
  using Name = Column<Character, "name", Text>;
  using Court = Column<Character, "court", Id<Country>, OnDelete::cascade>;
  using Born = Column<Character, "born", Date>;
  using Gender = Column<Character, "sex", Sex>;
  using Skill = Column<Character, "skill", std::int8_t>;
  using Gold = Column<Character, "gold", Fixed>;
  using Father = Column<Character, "father", Id<Character>, OnDelete::keep>;
  using Mother = Column<Character, "mother", Id<Character>, OnDelete::keep>;
  using Spouse = Column<Character, "spouse", Id<Character>, OnDelete::clear>;
};

struct Army : Table<"armies", dynamic> {
  using Flag = Column<Army, "country", Id<Country>, OnDelete::cascade>;
  using General = Column<Army, "general", Id<Character>, OnDelete::clear>;
  using At = Column<Army, "province", Ref<Province>>;
  using Goal = Column<Army, "goal", Ref<Province>>;
  using Men = Column<Army, "men", Fixed>;
  using Morale = Column<Army, "morale", Fixed>;
  using Marched = Column<Army, "days_marched", std::uint32_t>;
};

struct War : Table<"wars", dynamic> {
  using Attacker = Column<War, "attacker", Id<Country>, OnDelete::cascade>;
  using Defender = Column<War, "defender", Id<Country>, OnDelete::cascade>;
  using Score = Column<War, "score", std::int32_t>;  // Provinces won by the attacker, net.
  using Talks = Column<War, "talks", TimerId>;
};

using Border = FrozenRelation<"borders", Province, Province, std::uint8_t>;  // Days to cross.
using VassalOf = Relation<"vassal_of", Country, Country, Date>;              // Since.
using Truce = Relation<"truces", Country, Country, Date>;                    // Until. Both ways.

using Prestige = NumberVar<Country, "prestige">;
using Plague = FlagVar<Province, "plague">;
using Rival = EntityVar<Country, "rival", Country>;
using LateRulers = ListVar<Country, "late_rulers", Character>;
using Grudges = MapVar<Country, "grudges", Id<Country>>;
using WarsFought = NumberVar<TheWorld, "wars_fought", std::int64_t>;

}  // namespace realm
