#pragma once

#include <cstdint>
#include <memory>
#include <mka/detail/rules.hpp>

namespace mka {
class Game;
}

namespace mka::test {

/// The options of the test game, which simulate differences between builds.
struct Ledger {
  std::uint32_t rules_version = 1;
  std::uint64_t content = 7;
  std::uint64_t bonus_start_step = 0;  ///< From this step on, accounts gain more. 0 for never.
  std::int64_t opening_balance = 0;    ///< Each account's balance in a new game.
  bool accepts_zero = true;
  bool has_camera = false;  ///< A local column, ahead of the others.
  bool has_debt = false;
  /// Hooks that inject faults and state outside the world.
  std::int64_t (*extra_interest)(std::uint64_t step) = [](std::uint64_t) {
    return std::int64_t{0};
  };
  void (*on_invariant)() = [] {};

  void define_game(Game& game) const;
  std::shared_ptr<const Rules> create_rules() const;
};

// Deposit amounts that trigger failures.
inline constexpr std::int64_t throwing_amount = 666;
inline constexpr std::int64_t crashing_amount = 667;
inline constexpr std::int64_t max_balance = 1'000'000;

inline Command make_deposit(std::uint64_t account, std::int64_t amount) {
  return {.fields = {account, static_cast<std::uint64_t>(amount)}};
}

}  // namespace mka::test
