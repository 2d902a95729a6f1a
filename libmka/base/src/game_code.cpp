#include <mka/internal/game_code.hpp>
#include <utility>

namespace mka::detail {
namespace {

thread_local bool is_in_game_code = false;

}  // namespace

bool GameCode::set_running(bool is_game_code) {
  return std::exchange(is_in_game_code, is_game_code);
}

bool GameCode::is_running() { return is_in_game_code; }

}  // namespace mka::detail
