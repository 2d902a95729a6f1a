// Commands with text, lists, arrays and many fields, in the engine and on the wire.

#include <mka/state/command_wire.hpp>
#include <random>

#include "libmka/marches.hpp"
#include "libmka/small_games.hpp"

namespace mka::test::marches {
namespace {

/// A world whose handler only records the commands that it receives.
struct CommandFixture {
  Outcome submit_command(const Command& command) { return world.step({&command, 1})[0]; }
  Command pack_march(const March& order) const { return make_command(*world.rules(), order, 7, 9); }

  std::vector<March> received;
  World world{build_rules([this](Game& game) {
                game.table<Field::Visits>({.rows = field_count});
                game.table<Army::Banner>({.rows = 4});
                game.command([this](const March& order) {
                  received.push_back(order);
                  return true;
                });
              }),
              1,
              {.threads = 1}};
  CommandWire wire{world.schema()};
};

// clang-format off
struct Widest {
  std::uint8_t a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
               d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7,
               g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6;
  std::uint8_t h7[2];  // NOLINT(*-avoid-c-arrays)
  static constexpr auto record = describe("widest",
      "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "b0", "b1", "b2", "b3", "b4", "b5", "b6", "b7",
      "c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7",
      "e0", "e1", "e2", "e3", "e4", "e5", "e6", "e7", "f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7",
      "g0", "g1", "g2", "g3", "g4", "g5", "g6", "g7", "h0", "h1", "h2", "h3", "h4", "h5", "h6", "h7");
};
// clang-format on

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rich_commands, CommandFixture)

BOOST_AUTO_TEST_CASE(each_field_reaches_the_handler_without_stale_values) {
  const std::vector orders{make_sample_march(), March{}, make_sample_march()};
  for (const March& order : orders)
    BOOST_TEST((submit_command(pack_march(order)) == Outcome::accepted));
  BOOST_TEST((received == orders));
}

BOOST_AUTO_TEST_CASE(a_command_may_have_64_fields) {
  std::array<std::uint8_t, sizeof(Widest)> bytes{};
  for (std::size_t index = 0; index < bytes.size(); ++index)
    bytes[index] = static_cast<std::uint8_t>(index + 1);
  decltype(bytes) seen{};
  World wide(build_rules([&](Game& game) {
               game.command([&](const Widest& order) {
                 seen = std::bit_cast<decltype(bytes)>(order);
                 return true;
               });
             }),
             1);
  const CommandWire own_wire(wide.schema());
  wide.step(
      own_wire.decode(own_wire.encode(make_command(*wide.rules(), std::bit_cast<Widest>(bytes)))));
  BOOST_TEST(seen == bytes);
}

BOOST_AUTO_TEST_CASE(invalid_field_values_are_rejected_before_the_handler) {
  std::vector<Command> invalid_commands{
      pack_march({.route = {{0}, {field_count}, {1}}}), pack_march({.army = {4}}),
      pack_march({.banner = std::string("a\0b", 3)}), pack_march({.banner = "\xC3"}),
      pack_march({.banner = "\xC0\x80"})};
  invalid_commands.push_back(pack_march({}));
  invalid_commands.back().fields[4] = 2;  // `forced`
  invalid_commands.push_back(pack_march({.rests = {true}}));
  invalid_commands.back().data[sizeof(March::sliders)] = std::byte{2};
  for (const Command& command : invalid_commands)
    BOOST_TEST((submit_command(command) == Outcome::rejected));
  BOOST_TEST(received.empty());
}

BOOST_AUTO_TEST_CASE(invalid_sizes_are_rejected_before_the_step) {
  const std::size_t remaining_bytes = max_command_bytes - pack_march({}).data.size();
  BOOST_TEST((submit_command(pack_march({.banner = std::string(remaining_bytes, 'a')})) ==
              Outcome::accepted));
  BOOST_TEST(contains(
      catch_error_message(ErrorKind::usage,
                          [&] { pack_march({.banner = std::string(remaining_bytes + 1, 'a')}); }),
      "the limit is 65536"));
  Command misaligned = pack_march({.banner = "abc"});
  std::swap(misaligned.fields[0], misaligned.fields[1]);
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { submit_command(misaligned); }),
                      "an invalid size for ref[]"));
  Command truncated = pack_march({});
  truncated.data.pop_back();
  BOOST_TEST(contains(catch_error_message(ErrorKind::usage, [&] { submit_command(truncated); }),
                      "field sizes of the command march don't match"));
  BOOST_TEST(world.clock().step == 1U);
}

BOOST_AUTO_TEST_CASE(a_bot_issues_text_and_lists_from_stack_memory) {
  World simulation(create_rules(), 1, {.threads = 1});
  for (int step = 0; step < 4; ++step) {
    for (const Outcome outcome : simulation.step(simulation.ask_bots())) {
      BOOST_TEST((outcome == Outcome::accepted));
    }
  }
  auto visits = read_column_cells(simulation, "fields", "visits");
  visits.resize(5);
  BOOST_TEST(visits == (std::vector<std::uint64_t>{1, 1, 1, 1, 0}));
}

BOOST_AUTO_TEST_CASE(a_message_has_the_same_bytes_on_every_platform) {
  const auto game = create_rules();
  const std::array route{Ref<Field>{1}, Ref<Field>{258}};
  const auto message =
      CommandWire(game->schema).encode(make_command(*game, Extend{{3}, "go", route}, 300, 5));
  std::vector<int> numbers;
  for (const std::byte byte : message) numbers.push_back(std::to_integer<int>(byte));
  numbers.erase(numbers.begin() + 1, numbers.begin() + 5);  // The hash of the declarations.
  BOOST_TEST(numbers ==
             (std::vector{1, 1, 0xAC, 2, 5, 1, 3, 2, 8, 103, 111, 1, 0, 0, 0, 2, 1, 0, 0}));
}

BOOST_AUTO_TEST_CASE(an_invalid_message_is_rejected_with_its_cause) {
  const std::vector commands{pack_march(make_sample_march()), pack_march({})};
  auto message = wire.encode(commands);
  BOOST_TEST((wire.decode_from(7, message) == commands));
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::damaged, [&] { wire.decode_from(8, message); }),
               "from player 8, and has a march for player 7"));
  Schema renumbered = world.schema();
  std::swap(renumbered.commands[0].fields[5].names[0].name,
            renumbered.commands[0].fields[5].names[1].name);
  BOOST_TEST(contains(catch_error_message(ErrorKind::incompatible,
                                          [&] { CommandWire(renumbered).decode(message); }),
                      "same release"));
  for (std::size_t size = 0; size < message.size(); ++size) {
    BOOST_TEST(contains(catch_error_message(ErrorKind::damaged,
                                            [&] { wire.decode(std::span(message).first(size)); }),
                        " short"));
  }
  message.emplace_back();
  BOOST_TEST(contains(catch_error_message(ErrorKind::damaged, [&] { wire.decode(message); }),
                      "1 trailing bytes"));
}

BOOST_AUTO_TEST_CASE(every_decoded_command_can_be_stepped) {
  const auto game = create_rules();
  World simulation(game, 1, {.threads = 1});
  const CommandWire own_wire(game->schema);
  const auto message = own_wire.encode(make_command(*game, make_sample_march()));
  std::mt19937 random(1);
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 600; ++round) {
    auto corrupt = message;
    const std::size_t index = random() % corrupt.size();
    corrupt[index] = static_cast<std::byte>(random() % 256);
    std::vector<Command> commands;
    try {
      commands = own_wire.decode(corrupt);
    } catch (const Error&) {
      continue;
    }
    for (const Outcome outcome : simulation.step(commands))
      ++outcomes[static_cast<std::size_t>(outcome)];
  }
  BOOST_TEST(outcomes[0] > 50);
  BOOST_TEST(outcomes[1] > 50);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::marches
