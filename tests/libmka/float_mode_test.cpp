// No float mode passes from the program to game code, or from one routine to another.

#include <atomic>
#include <cfenv>
#include <limits>
#include <mka/catalog.hpp>
#include <mka/internal/platform/float_mode.hpp>
#include <thread>

#include "libmka/small_games.hpp"

#ifdef MKA_X86_FLOAT_MODE
#include <xmmintrin.h>
#endif

namespace float_mode_test {

using namespace mka;
using namespace mka::test;

namespace {

struct Town : Table<"towns"> {
  using Gold = Column<Town, "gold", std::uint64_t>;
};
struct Order {
  static constexpr auto record = describe("order");
};

/// Rounds upward and, where the processor has such a mode, flushes subnormals to zero.
void set_nondefault_mode() {
  std::fesetround(FE_UPWARD);
#ifdef MKA_X86_FLOAT_MODE
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
}

/// Tests by arithmetic, since on some systems `fegetround` reads only one of the two float units.
bool is_default_mode() {
  volatile double tiny = std::numeric_limits<double>::min();
  return 1 + tiny == 1 && tiny / 2 != 0 && std::fegetround() == FE_TONEAREST;
}

struct NondefaultModeFixture {
  NondefaultModeFixture() { set_nondefault_mode(); }
  ~NondefaultModeFixture() { BOOST_TEST(!is_default_mode(), "the caller gets its own mode back"); }

  void check_and_change_mode() {
    ++(is_default_mode() ? default_mode_count : nondefault_mode_count);
    set_nondefault_mode();
  }

  const DefaultFloatMode restore_afterwards;
  std::atomic<int> default_mode_count = 0;
  std::atomic<int> nondefault_mode_count = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(float_mode, NondefaultModeFixture)

BOOST_AUTO_TEST_CASE(is_the_default_in_every_routine_on_every_thread) {
  World world(build_rules([&](Game& game) {
                game.table<Town::Gold>({.rows = 200});
                for (const char* name : {"first", "second"})
                  game.start(name, [&] { check_and_change_mode(); });
                game.command([&](Order) { return check_and_change_mode(), true; });
                game.system("look", {Every::day, 1}, [&](Rows<Town>) {
                  check_and_change_mode();
                  std::this_thread::yield();
                });
                game.hook("last", Point::step_end, [&] { check_and_change_mode(); });
                game.query("ask", [&] { check_and_change_mode(); });
              }),
              1, {.threads = 4, .schedule = 1});
  const std::vector<Command> orders(2, make_command(*world.rules(), Order{}));
  world.step(orders);
  world.run_queries();
  BOOST_TEST(default_mode_count == 206);
  BOOST_TEST(nondefault_mode_count == 0);
}

BOOST_AUTO_TEST_CASE(is_the_default_while_a_game_is_defined) {
  static bool was_default = false;
  const auto define = [](Game& game) {
    was_default = is_default_mode();
    game.table<Town::Gold>({.rows = 1});
  };
  Catalog{{{"test", "", define}}}.create("test");
  BOOST_TEST(was_default);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace float_mode_test
