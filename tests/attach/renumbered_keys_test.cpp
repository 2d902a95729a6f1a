// Containers that sort or hash by an enum keep their meaning when that enum is reordered.

#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>
#include <version>

#if defined(__cpp_lib_flat_map) && defined(__cpp_lib_flat_set)
#include <flat_map>
#include <flat_set>
#endif

#include "attach/releases.hpp"

namespace mka::test::renumbered_keys_test {
namespace {

enum class OldOre : std::uint8_t { wood, stone, iron };
enum class NewOre : std::uint8_t { iron, clay, wood, stone };

using Amounts = std::vector<std::int32_t>;

template <class Map>
Map make_multimap() {
  using Ore = typename Map::key_type;
  Map map;
  map.emplace(Ore::wood, Amounts{1});
  map.emplace(Ore::stone, Amounts{});
  map.emplace(Ore::iron, Amounts{2, 3});
  map.emplace(Ore::wood, Amounts{4, 5, 6});
  return map;
}

template <class Set>
Set make_multiset() {
  using Ore = typename Set::key_type;
  return {Ore::wood, Ore::wood, Ore::wood, Ore::stone, Ore::iron, Ore::iron};
}

template <class Before, class After>
void expect_map_round_trip() {
  BOOST_TEST((load_value<After>(save_value(make_multimap<Before>())) == make_multimap<After>()));
}

template <class Before, class After>
void expect_set_round_trip() {
  BOOST_TEST((load_value<After>(save_value(make_multiset<Before>())) == make_multiset<After>()));
}

template <class Ore>
struct Bid {
  std::int32_t price = 0;
  Ore ore{};

  auto operator<=>(const Bid&) const = default;
};
template <class Ore>
void describe(Describe<Bid<Ore>>& bid) {
  bid.field("price", &Bid<Ore>::price).field("ore", &Bid<Ore>::ore);
}

struct Mine {
  std::int32_t depth = 0;
  Mine* partner = nullptr;
};

template <class Map>
struct Region {
  Map mines;
  Mine* deepest = nullptr;
};

template <class Map>
std::shared_ptr<const Definition> define_region() {
  return define_attached_game<Region<Map>>([](auto& game) {
    auto mine = game.state().table("mines", &Region<Map>::mines);
    mine.field("depth", &Mine::depth).pointer("partner", &Mine::partner, "mines");
    game.state().pointer("deepest", &Region<Map>::deepest, "mines");
    game.restorable();
  });
}

template <class Before, class After>
void expect_pointers_round_trip() {
  const auto game = define_region<Before>()->create(1, {});
  Region<Before>& before = state_of<Region<Before>>(*game);
  before.mines = {{OldOre::wood, {1}}, {OldOre::stone, {2}}, {OldOre::iron, {3}}};
  before.deepest = &before.mines.find(OldOre::iron)->second;
  before.mines.find(OldOre::wood)->second.partner = &before.mines.find(OldOre::stone)->second;
  game->step();
  const auto loaded = load_game(*define_region<After>(), write_memory_save(*game)).simulation;
  Region<After>& after = state_of<Region<After>>(*loaded);
  BOOST_TEST(after.deepest == &after.mines.find(NewOre::iron)->second);
  BOOST_TEST(after.mines.find(NewOre::wood)->second.partner ==
             &after.mines.find(NewOre::stone)->second);
}

template <class Ore>
struct Claim {
  Ore ore{};
  Mine* mine = nullptr;

  bool operator<(const Claim& other) const { return ore < other.ore; }
};

template <class Ore>
struct Registry {
  std::vector<Mine> mines;
  std::set<Claim<Ore>> claims;
  const Claim<Ore>* disputed = nullptr;
};

template <class Ore>
std::shared_ptr<const Definition> define_registry() {
  return define_attached_game<Registry<Ore>>([](auto& game) {
    game.state().table("mines", &Registry<Ore>::mines).field("depth", &Mine::depth);
    auto claim = game.state().table("claims", &Registry<Ore>::claims);
    claim.field("ore", &Claim<Ore>::ore).pointer("mine", &Claim<Ore>::mine, "mines");
    game.state().pointer("disputed", &Registry<Ore>::disputed, "claims");
    game.restorable();
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(renumbered_keys)

BOOST_AUTO_TEST_CASE(maps_retain_their_entries_and_lists) {
  expect_map_round_trip<std::multimap<OldOre, Amounts>, std::multimap<NewOre, Amounts>>();
  expect_map_round_trip<std::map<OldOre, Amounts>, std::map<NewOre, Amounts>>();
  expect_map_round_trip<std::unordered_multimap<OldOre, Amounts>,
                        std::unordered_multimap<NewOre, Amounts>>();
#if defined(__cpp_lib_flat_map) && defined(__cpp_lib_flat_set)
  expect_map_round_trip<std::flat_multimap<OldOre, Amounts>, std::flat_multimap<NewOre, Amounts>>();
#endif
}

BOOST_AUTO_TEST_CASE(sets_retain_their_keys_and_duplicates) {
  expect_set_round_trip<std::multiset<OldOre>, std::multiset<NewOre>>();
  expect_set_round_trip<std::set<OldOre>, std::set<NewOre>>();
  expect_set_round_trip<std::unordered_multiset<OldOre>, std::unordered_multiset<NewOre>>();
#if defined(__cpp_lib_flat_map) && defined(__cpp_lib_flat_set)
  expect_set_round_trip<std::flat_multiset<OldOre>, std::flat_multiset<NewOre>>();
#endif
}

BOOST_AUTO_TEST_CASE(a_set_of_structs_is_sorted_again) {
  const Save save = save_value(std::set<Bid<OldOre>>{{1, OldOre::wood}, {1, OldOre::iron}});
  const std::set<Bid<NewOre>> expected{{1, NewOre::wood}, {1, NewOre::iron}};
  BOOST_TEST((load_value<std::set<Bid<NewOre>>>(save) == expected));
}

BOOST_AUTO_TEST_CASE(pointers_from_and_to_entries_follow_them) {
  expect_pointers_round_trip<std::map<OldOre, Mine>, std::map<NewOre, Mine>>();
  expect_pointers_round_trip<std::multimap<OldOre, Mine>, std::multimap<NewOre, Mine>>();
}

BOOST_AUTO_TEST_CASE(pointers_from_and_to_the_structs_of_a_set_follow_them) {
  const auto game = define_registry<OldOre>()->create(1, {});
  auto& before = state_of<Registry<OldOre>>(*game);
  before.mines = {{1}, {2}};
  before.claims = {{OldOre::wood, &before.mines.front()}, {OldOre::iron, &before.mines.back()}};
  before.disputed = &*before.claims.find({OldOre::iron});
  game->step();
  const auto loaded = load_game(*define_registry<NewOre>(), write_memory_save(*game)).simulation;
  const auto& after = state_of<Registry<NewOre>>(*loaded);
  BOOST_TEST(after.claims.find({NewOre::wood})->mine == &after.mines.front());
  BOOST_TEST(after.claims.find({NewOre::iron})->mine == &after.mines.back());
  BOOST_TEST(after.disputed == &*after.claims.find({NewOre::iron}));
}

BOOST_AUTO_TEST_CASE(a_load_hook_that_reorders_a_sequence_in_a_map_fails_the_load) {
  using Map = std::multimap<OldOre, Amounts>;
  const auto declare = [](Attach<Holder<Map>>& game) {
    describe_value(game);
    game.restorable([](Holder<Map>& holder) { holder.value.find(OldOre::iron)->second = {3, 2}; });
  };
  const Save save = save_value(make_multimap<Map>());
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { load_value<Map>(save, declare); }),
                      "differs from its saved value"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::renumbered_keys_test
