#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mka/attach.hpp>
#include <mka/cli.hpp>
#include <string>
#include <thread>
#include <vector>

#include "ledger.hpp"

namespace {

std::uint32_t read_environment_number(const char* name, std::uint32_t default_value) {
  const char* text = std::getenv(name);
  return text == nullptr ? default_value : static_cast<std::uint32_t>(std::stoul(text));
}

std::int64_t invariant_calls = 0;

std::int64_t overflow_stack(std::int64_t depth) {
  std::array<volatile char, 1024> frame{};
  return depth < 0 ? 0 : overflow_stack(depth + 1) + frame[0];
}

/// Triggers the fault that the environment variable FAULT names, in step 8.
std::int64_t inject_fault(std::uint64_t step) {
  const char* name = std::getenv("FAULT");
  const std::string fault = step == 8 && name != nullptr ? name : "";
  if (fault == "abort") std::abort();
  if (fault == "exit") std::_Exit(0);
  if (fault == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  if (fault == "overflow") return overflow_stack(0);
#ifdef SIGBUS
  if (fault == "bus") std::raise(SIGBUS);
#endif
  return fault == "cache" ? invariant_calls : 0;
}

/// Defines the ledger with options from environment variables, to simulate another build.
void define_ledger(mka::Game& game) {
  const mka::test::Ledger ledger{.rules_version = read_environment_number("RULES", 1),
                                 .content = read_environment_number("CONTENT", 7),
                                 .bonus_start_step = read_environment_number("BONUS_FROM", 0),
                                 .opening_balance = read_environment_number("OPENING", 0),
                                 .accepts_zero = read_environment_number("ACCEPTS_ZERO", 1) != 0,
                                 .extra_interest = inject_fault,
                                 .on_invariant = [] { ++invariant_calls; }};
  ledger.define_game(game);
}

// A game on its own engine, which cannot load a state.
struct Coin {
  int id = 0;
  int value = 0;
};
struct Purse {
  std::vector<Coin> coins;
};

void describe(mka::Describe<Purse>& state) {
  state.table("coins", &Purse::coins, mka::key("id", &Coin::id)).field("value", &Coin::value);
}

void define_purse(mka::Attach<Purse>& game) {
  game.start([](std::uint64_t /*seed*/) { return Purse{{{1, 0}, {2, 0}}}; });
  game.step([](Purse& purse) {
    for (Coin& coin : purse.coins) coin.value += coin.id;
  });
}

}  // namespace

int main(int argc, char** argv) {
  return mka::cli::run(argc, argv,
                       {{"ledger", "accounts that gain interest", define_ledger},
                        {"purse", "coins that gain value", mka::attach(define_purse)}});
}
