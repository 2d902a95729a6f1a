#pragma once

#include <mka/internal/diff/debug.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mka::diff {

/// Reads lines such as "#2  grow (...) at game.cpp:12", up to the frame that replays the step.
std::vector<StackFrame> parse_backtrace(const std::string& output);
/// Returns whether `frame` has a source line outside MKA and the system's libraries.
bool is_game_frame(const StackFrame& frame);
/// Returns the last component of a qualified name.
std::string_view get_unqualified_name(std::string_view function);

}  // namespace mka::diff
