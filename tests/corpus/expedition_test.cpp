#include <boost/test/unit_test.hpp>
#include <cstddef>
#include <cstdint>
#include <mka/attach.hpp>
#include <set>

#include "expedition/world.hpp"
#include "games.hpp"

namespace expedition {

BOOST_AUTO_TEST_SUITE(expedition_game)

// The golden files compare only the values that the game reaches.
BOOST_AUTO_TEST_CASE(the_bot_reaches_every_activity_profession_and_condition) {
  const auto definition = mka::Catalog{mka::corpus::list_games()}.define("expedition");
  const auto simulation = definition->create(1, {});
  std::set<std::size_t> activities;
  std::set<const Profession*> seen_professions;
  std::uint32_t conditions = 0;
  bool has_waypoints = false;
  bool has_contract = false;
  for (int step = 0; step < 200; ++step) {
    simulation->step(simulation->ask_bots());
    for (const Explorer& explorer : mka::state_of<World>(*simulation).explorers) {
      activities.insert(explorer.activity.index());
      seen_professions.insert(explorer.profession);
      conditions |= explorer.conditions;
      has_waypoints = has_waypoints || !explorer.waypoints.empty();
      has_contract = has_contract || explorer.contract_steps.has_value();
    }
  }
  BOOST_TEST(activities.size() == std::variant_size_v<Activity>);
  BOOST_TEST(seen_professions.size() == professions.size());
  BOOST_TEST(conditions == 0x8000'0101U);
  BOOST_TEST(has_waypoints);
  BOOST_TEST(has_contract);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace expedition
