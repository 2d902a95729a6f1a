#pragma once

#include <string>
#include <vector>

namespace mka::cli {

/// Returns the program's name and the arguments in `argv`, in UTF-8.
std::vector<std::string> decode_arguments(int argc, char** argv);

/// Returns the command lines that may start this process again, best first. They come from the
/// system and not from `argv`, so they include an interpreter or emulator, and the arguments that
/// `main` consumed. None relies on `argv[0]` unless that is the running executable.
std::vector<std::vector<std::string>> list_own_command_lines();

/// Removes an environment variable of this process, and returns its value or an empty string.
std::string extract_environment_variable(const char* name);

}  // namespace mka::cli
