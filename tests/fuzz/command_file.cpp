// Command files, for a command of each type of field and for those of a real game.

#include <mka/internal/replay/command_text.hpp>
#include <mka/world.hpp>

#include "fuzz.hpp"
#include "games.hpp"

namespace mka::fuzz {
namespace {

/// Appends a scalar and a list command for each type, so that existing command indices are
/// unchanged.
Schema add_command_for_each_type(Schema schema) {
  for (std::size_t number = 0; number < cell_type_traits.size(); ++number) {
    const auto type = static_cast<Type>(number);
    schema.commands.push_back({std::string(get_type_name(type)), {{"value", type}}});
    if (is_pooled(type)) continue;
    schema.commands.push_back({std::string(get_type_name(type)) + "s",
                               {{.name = "value", .type = type, .items = any_length}}});
  }
  return schema;
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  static const auto realm = Catalog{corpus::list_games()}.create("realm", {{"size", "2"}});
  static const auto trade = Catalog{corpus::list_games()}.create("trade");
  static const std::array schemas{add_command_for_each_type(realm->schema),
                                  add_command_for_each_type(trade->schema)};
  const bool has_named_rows =
      std::string_view(reinterpret_cast<const char*>(input.data()), input.size())
          .starts_with("# trade");
  const auto& rules = has_named_rows ? trade : realm;
  const Schema& schema = schemas[has_named_rows ? 1 : 0];
  const CommandScript script(schema, {reinterpret_cast<const char*>(input.data()), input.size()});
  std::vector<Command> valid_commands;
  for (const Command& command : script.get_commands(script.get_last_step())) {
    require(
        CommandScript(schema, format_command_line(schema, 1, command)).get_commands(1).front() ==
            command,
        "a command differs after a text round trip");
    if (command.kind < rules->schema.commands.size()) valid_commands.push_back(command);
  }
  if (!valid_commands.empty()) World(rules, 1, {.threads = 1}).step(valid_commands);
}

}  // namespace mka::fuzz
