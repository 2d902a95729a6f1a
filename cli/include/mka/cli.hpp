#pragma once

#include <mka/catalog.hpp>
#include <vector>

namespace mka::cli {

/// Runs the `mka` command line in `argv` with `games`, and returns the exit code. Errors are
/// printed, not thrown.
///
/// Some subcommands start child processes. If `argv` comes from the process's command line, each
/// child is this program, so `main` must reach this call without waiting for input. Otherwise each
/// child is `argv[0]`.
///
///     int main(int argc, char** argv) {
///       return mka::cli::run(argc, argv, {{"conquest", "Our game", define_conquest}});
///     }
int run(int argc, char** argv, std::vector<GameEntry> games);

}  // namespace mka::cli
