#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frame/arguments.hpp"
#include "frame/output.hpp"

namespace mka::cli {

/// The exit codes of a completed subcommand. An error exits with the value of its `ErrorKind`.
inline constexpr int exit_success = 0;
inline constexpr int exit_different = 1;

enum class Cardinality : std::uint8_t { optional, once, any, at_least_once };

struct Parameter {
  std::string name;         ///< "REC" for an argument, "--to" or "-o" for an option.
  std::string placeholder;  ///< The value's name in help. Empty for a flag.
  std::string help;
  Cardinality cardinality = Cardinality::optional;
};

inline Parameter make_segment_parameter() {
  return {"--segment", "N", "In a recording that restarts, use only segment N, from 1"};
}

/// The options that a subcommand shares with others, besides `--json`.
enum class SharedOptions : std::uint8_t {
  none,
  threads,
  simulation,  ///< `--threads`, `--schedule` and `--mods`.
};

/// The descriptor of one subcommand of the program.
struct Subcommand {
  std::string name;     ///< "replay", or "corpus verify".
  std::string summary;  ///< If empty, help omits the subcommand.
  /// Returns the exit code, or throws an `Error`.
  int (*execute)(const Arguments&, Output&) = nullptr;
  std::vector<Parameter> parameters = {};
  SharedOptions shared_options = SharedOptions::none;
};

}  // namespace mka::cli
