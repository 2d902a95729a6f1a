#pragma once

#include <string>

#include "watch/game_runner.hpp"

namespace mka::test {

/// Runs platform/compared_game.cpp.
struct CompareRunner : GameRunner {
  /// Each of `a` and `b` is a recording's name, or else the game's arguments.
  ProcessResult compare_sides(const std::string& a, const std::string& b, int expected_exit_code,
                              const std::string& options = {}) const {
    return run_json("compare " + format_side(a) + " " + format_side(b) + " " + options,
                    expected_exit_code);
  }

  void record_game(const std::string& file, const std::string& arguments = {}) const {
    run_command("MKA_RECORD=" + file + " compared-game " + arguments);
  }

  static std::string format_side(const std::string& side) {
    return side.ends_with(".mkr") ? side : "'compared-game " + side + "'";
  }

  static std::string format_column(const ProcessResult& result, const std::string& prefix = {}) {
    return result.get_string(prefix + "table") + "." + result.get_string(prefix + "column");
  }
};

}  // namespace mka::test
