#pragma once

#include <span>
#include <string>
#include <vector>

#include "frame/subcommand.hpp"

namespace mka::cli {

/// Either a subcommand with its values, or the `message` and `json_key` for `--help` or
/// `--version`.
struct ParsedCommandLine {
  const Subcommand* subcommand = nullptr;
  Arguments::Values values = {};
  std::string json_key = {};
  std::string message = {};
};

/// Parses `arguments`, which start with the program's name. Throws `ErrorKind::usage` if they are
/// invalid.
ParsedCommandLine parse_command_line(std::span<const Subcommand> subcommands,
                                     const std::vector<std::string>& arguments);

}  // namespace mka::cli
