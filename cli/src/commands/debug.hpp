#pragma once

#include <array>
#include <mka/diff/compare.hpp>

#include "frame/subcommand.hpp"

namespace mka::cli {

Parameter make_debugger_parameter();
/// Returns whether `--debug`, `--cell` or `--stop` is set. Throws `ErrorKind::usage` if one is, and
/// no side is a command.
bool is_debug_requested(const Arguments& args, const std::array<ComparedSide, 2>& sides);
/// Finds and prints the write at which `sides` diverge, if `result` has a differing cell.
/// Returns whether it has named a write.
bool debug_comparison(const Arguments& args, const std::array<ComparedSide, 2>& sides,
                      const ProgramComparison& result, Output& out);

}  // namespace mka::cli
