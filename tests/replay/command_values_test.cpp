// Values that a command's field cannot hold, or that its enum has no name for.

#include <array>
#include <limits>
#include <mka/replay/cut.hpp>
#include <mka/state/command_wire.hpp>
#include <vector>

#include "replay/recorded.hpp"

namespace command_values_test {

using namespace mka;
using namespace mka::test;

namespace {

enum class Stance : std::int8_t { flee = -1, hold, charge };
enum class Flags : std::uint8_t { none = 0, hidden = 1, armed = 2, mounted = 8 };
enum class Handle : std::uint16_t {};

struct Squad : Table<"squads"> {
  using OrderCount = Column<Squad, "order_count", std::uint32_t>;
};

struct Order {
  Stance stance = Stance::hold;
  std::vector<Stance> plans = {};
  Flags flags = Flags::none;
  Handle handle = {};
  std::int8_t delay = 0;

  static constexpr auto record = describe("order", "stance", "plans", "flags", "handle", "delay");
};

/// The handler counts each order, even one that it rejects.
void define_squads(Game& game) {
  game.table<Squad::OrderCount>({.rows = 1});
  game.command([](const Order& order, WriteAny<Squad::OrderCount> order_count) {
    ++order_count[Ref<Squad>{0}];
    return order.delay >= 0;
  });
}

struct SquadFixture {
  Command make_order_command(const Order& order) const {
    return make_command(*world.rules(), order);
  }
  bool is_accepted(const Command& command) {
    return world.step({&command, 1})[0] == Outcome::accepted;
  }

  World world{build_rules(define_squads), 1, {.threads = 1}};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(command_values, SquadFixture)

BOOST_AUTO_TEST_CASE(an_enum_value_without_a_name_is_rejected) {
  BOOST_TEST(!is_accepted(make_order_command({.stance = Stance{9}})));
  BOOST_TEST(!is_accepted(make_order_command({.plans = {Stance::flee, Stance{-2}}})));
  BOOST_TEST(!is_accepted(make_order_command({.flags = Flags{4}})));
}

BOOST_AUTO_TEST_CASE(named_values_combined_flags_and_enums_without_names_are_accepted) {
  BOOST_TEST(is_accepted(
      make_order_command({.stance = Stance::flee, .plans = {Stance::flee, Stance::charge}})));
  BOOST_TEST(is_accepted(make_order_command({.flags = Flags{1 | 2 | 8}})));
  BOOST_TEST(is_accepted(make_order_command({.handle = Handle{999}})));
}

BOOST_AUTO_TEST_CASE(commands_of_an_old_format_skip_the_enum_check) {
  const Recording recording(Path(MKA_FORMAT_1) / "realm-week.mkr");
  RecordedStep step;
  for (StepReader reader(recording); step.commands.empty();) BOOST_REQUIRE(reader.read_next(step));
  BOOST_TEST(step.commands[0].uses_format2_rules);
}

BOOST_AUTO_TEST_CASE(a_recording_preserves_which_commands_skip_the_enum_check) {
  std::array commands{make_order_command({.stance = Stance{9}}),
                      make_order_command({.stance = Stance{9}}),
                      make_order_command({.stance = Stance{9}, .delay = -1})};
  commands[1].uses_format2_rules = commands[2].uses_format2_rules = true;
  MemorySink sink;
  Recorder recorder(sink, world);
  const auto outcomes = recorder.step(commands);
  BOOST_TEST((outcomes[0] == Outcome::rejected));
  BOOST_TEST((outcomes[1] == Outcome::accepted));
  recorder.finish();
  const Recording recording(memory_source(sink.bytes, "test.mkr"));
  BOOST_TEST(verify_recording(recording, world.rules()).passed());

  const TemporaryDirectory directory;
  write_cut(recording, {}, directory.get_path("cut.mkr"), {.range = {0, 1}});
  BOOST_TEST(verify_recording(Recording(directory.get_path("cut.mkr")), world.rules()).passed());
}

BOOST_AUTO_TEST_CASE(a_peer_cannot_skip_the_enum_check) {
  Command command = make_order_command({.stance = Stance{9}});
  command.uses_format2_rules = true;
  const CommandWire wire(world.schema());
  BOOST_TEST(!is_accepted(wire.decode(wire.encode(command))[0]));
}

BOOST_AUTO_TEST_CASE(an_out_of_range_value_is_rejected_before_the_step) {
  Command command = make_order_command({});
  command.fields[3] = 65'536;
  const std::string expected = "order.handle is 65536, which is out of range for u16";
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage, [&] { is_accepted(command); }), expected));
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::usage, [&] { CommandWire(world.schema()).encode(command); }),
      expected));
  command.fields[3] = std::numeric_limits<std::uint64_t>::max();
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { is_accepted(command); }),
                      "handle is -1"));
  command = make_order_command({});
  command.fields[4] = static_cast<std::uint64_t>(std::int64_t{-129});
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { is_accepted(command); }),
                      "delay is -129"));
  BOOST_TEST(world.clock().step == 0U);
}

BOOST_AUTO_TEST_CASE(a_negative_value_may_be_sign_extended) {
  Command command = make_order_command({});
  command.fields[0] = static_cast<std::uint64_t>(std::int64_t{-1});
  BOOST_TEST(is_accepted(command));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace command_values_test
