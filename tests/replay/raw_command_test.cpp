#include "replay/recorded.hpp"

namespace raw_command_test {

using namespace mka;
using namespace mka::test;

namespace {

struct Jar : Table<"jars"> {
  using Total = Column<Jar, "total", double>;
};

struct Pour {
  Ref<Jar> jar;
  std::int8_t spoons = 0;
  std::uint16_t cups = 0;
  float drops = 0;

  static constexpr auto record = describe("pour", "jar", "spoons", "cups", "drops");
};

void define_jars(Game& game) {
  game.table<Jar::Total>({.rows = 4});
  game.command([](Pour pour, WriteAny<Jar::Total> total) {
    total[pour.jar] +=
        static_cast<double>(pour.spoons + pour.cups) + static_cast<double>(pour.drops);
    return pour.spoons >= 0;
  });
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_command_with_any_flipped_bit_is_rejected_or_replays_identically) {
  World world(build_rules(define_jars), 1, {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, world);
  for (std::size_t field = 0; field < max_fields; ++field) {
    for (int bit = 0; bit < 64; ++bit) {
      std::array commands{make_command(*world.rules(), Pour{{3}, 1, 2, 0})};
      commands[0].fields[field] ^= std::uint64_t{1} << bit;
      // A reference, and the fields that the command doesn't have, may hold any bits.
      constexpr std::array<int, max_fields> valid_bits{64, 8, 16, 32, 64, 64, 64, 64};
      if (bit >= valid_bits[field]) {
        BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { recorder.step(commands); }),
                            "out of range"));
        continue;
      }
      const Outcome outcome = recorder.step(commands)[0];
      if (field == 0) BOOST_TEST((outcome == Outcome::accepted) == (bit < 2));
    }
  }
  recorder.finish();
  Player player(Recording(memory_source(sink.bytes, "test.mkr")), world.rules(), {.threads = 1});
  BOOST_TEST(verify(player, {0, world.clock().step}).passed());
  BOOST_TEST(player.world().fingerprint() == world.fingerprint());
}

}  // namespace raw_command_test
