// Messages of commands from a peer, for a game with every kind of field.

#include <mka/internal/replay/command_text.hpp>
#include <mka/state/command_wire.hpp>

#include "fuzz.hpp"
#include "tests/libmka/marches.hpp"

namespace mka::fuzz {

void test_input(std::span<const std::byte> input) {
  static const auto rules = test::marches::create_rules();
  static const CommandWire wire(rules->schema);
  // A leading zero byte is replaced by a valid header.
  std::vector<std::byte> message;
  if (!input.empty() && input[0] == std::byte{0}) {
    message = wire.encode(std::span<const Command>());
    message.pop_back();
    input = input.subspan(1);
  }
  message.insert(message.end(), input.begin(), input.end());

  const std::vector<Command> commands = wire.decode(message);
  try {
    require(wire.decode(wire.encode(commands)) == commands,
            "commands differ after a wire round trip");
    for (const Command& command : commands) {
      const CommandScript script(rules->schema, format_command_line(rules->schema, 1, command));
      require(script.get_commands(1).front() == command,
              "a command differs after a text round trip");
    }
    World world(rules, 1, {.threads = 1});
    world.step(commands);
    require(!find_validation_error(world), "a command left an invalid state");
  } catch (const Error& error) {
    require(false, error.what());
  }
}

}  // namespace mka::fuzz
