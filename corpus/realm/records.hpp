#pragma once

#include "state.hpp"

// The commands, and the events that several source files use.

namespace realm {

struct SetTax {
  Id<Country> country;
  std::uint8_t percent = 0;

  static constexpr auto record = describe("set_tax", "country", "percent");
};

struct Marry {
  Id<Character> bride;
  Id<Character> groom;

  static constexpr auto record = describe("marry", "bride", "groom");
};

struct DeclareWar {
  Id<Country> attacker;
  Id<Country> defender;

  static constexpr auto record = describe("declare_war", "attacker", "defender");
};

struct Muster {
  Id<Country> country;
  Ref<Province> province;
  std::int32_t men = 0;

  static constexpr auto record = describe("muster", "country", "province", "men");
};

struct March {
  Id<Army> army;
  Ref<Province> to;

  static constexpr auto record = describe("march", "army", "to");
};

struct Conquered {
  Ref<Province> province;
  Id<Country> winner;
  Id<Country> loser;

  static constexpr auto record = describe("conquered", "province", "winner", "loser");
};

struct Crowned {
  Id<Country> country;
  Id<Character> predecessor;

  static constexpr auto record = describe("crowned", "country", "predecessor");
};

}  // namespace realm
