#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/simulation.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Commands as JSON Lines:
//   {"step":3,"player":1,"sequence":0,"command":"set_tax","fields":{"country":7,"rate":120}}

namespace mka {

class StructBinding;

inline constexpr std::size_t max_command_line_bytes = 8 * max_command_bytes;

/// Returns `command` as one JSON line without a line terminator. The parser ignores `outcome`.
std::string format_command_line(const Schema& schema, std::uint64_t step, const Command& command,
                                std::optional<Outcome> outcome = {});

/// The commands of a JSON Lines text, indexed by step. Commands of one step are in line order.
class CommandScript {
 public:
  /// Parses `text`. Throws `ErrorKind::usage` with the line number and field if a line is invalid.
  CommandScript(const Schema& schema, std::string_view text);
  /// Also rejects a line with a value that the struct of an attached `game` cannot hold.
  CommandScript(const Definition& game, std::string_view text);

  std::span<const Command> get_commands(std::uint64_t step) const;
  std::size_t count_commands_after(std::uint64_t step) const;
  std::size_t size() const { return commands_.size(); }
  /// Returns the last step that has a command, or 0 if there are no commands.
  std::uint64_t get_last_step() const { return steps_.empty() ? 0 : steps_.back(); }

 private:
  CommandScript(const Schema& schema, const StructBinding* binding, std::string_view text);

  std::vector<std::uint64_t> steps_;
  std::vector<Command> commands_;
};

}  // namespace mka
