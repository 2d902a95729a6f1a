// An attached game's handler receives only enum values that have a name.

#include <array>
#include <boost/test/unit_test.hpp>
#include <cstdint>
#include <vector>

#include "attach/games.hpp"

namespace mka::test::command_enum_test {
namespace {

enum class Stance : std::uint32_t { attack, hold, flee = 0xFFFF'FFFF };
enum class Flags : std::uint8_t { hidden = 1, armed = 2, mounted = 4 };

struct Order {
  Stance stance = Stance::hold;
  Flags flags = Flags::armed;
  std::vector<Stance> plans = {};
};

void describe(Describe<Order>& order) {
  order.field("stance", &Order::stance).field("flags", &Order::flags).field("plans", &Order::plans);
}

struct Squad {
  int order_count = 0;
};

bool is_order_accepted(const Order& order, bool uses_format2_rules = false) {
  const auto definition = define_attached_game<Squad>([](Attach<Squad>& builder) {
    builder.state().field("order_count", &Squad::order_count);
    builder.command<Order>("order",
                           [](Squad& squad, const Order& /*order*/) { ++squad.order_count; });
  });
  const auto game = definition->create(1, {});
  std::array commands{command_for(*definition, order)};
  commands[0].uses_format2_rules = uses_format2_rules;
  const bool is_accepted = game->step(commands)[0] == Outcome::accepted;
  BOOST_TEST(state_of<Squad>(*game).order_count == (is_accepted ? 1 : 0));
  return is_accepted;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(command_enums)

BOOST_AUTO_TEST_CASE(a_value_without_a_name_is_rejected) {
  BOOST_TEST(!is_order_accepted({.stance = Stance{99}}));
  BOOST_TEST(!is_order_accepted({.flags = Flags{8}}));
  BOOST_TEST(!is_order_accepted({.plans = {Stance::hold, Stance{2}}}));
}

BOOST_AUTO_TEST_CASE(named_values_and_combined_flags_are_accepted) {
  BOOST_TEST(
      is_order_accepted({.stance = Stance::flee, .flags = Flags{7}, .plans = {Stance::flee}}));
}

BOOST_AUTO_TEST_CASE(a_command_of_an_old_recording_reaches_the_handler) {
  BOOST_TEST(is_order_accepted({.stance = Stance{99}}, true));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::command_enum_test
