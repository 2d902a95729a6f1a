#pragma once

namespace mka::detail {

/// Marks whether this thread runs the game's code or MKA's own, for the lifetime of the object. An
/// audit records and alters only the C library calls of game code.
class GameCode {
 public:
  explicit GameCode(bool is_game_code) : was_running_(set_running(is_game_code)) {}
  ~GameCode() { set_running(was_running_); }
  GameCode(const GameCode&) = delete;
  GameCode& operator=(const GameCode&) = delete;

  /// Sets this thread's flag to `is_game_code`, and returns its previous value.
  static bool set_running(bool is_game_code);
  static bool is_running();

 private:
  bool was_running_;
};

}  // namespace mka::detail
