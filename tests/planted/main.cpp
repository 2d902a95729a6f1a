// Usage: planted watch SEED reference|faulty, or any `mka` command.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <mka/cli.hpp>
#include <mka/game.hpp>
#include <string>
#include <vector>

#include "planted_game.hpp"

namespace {

struct Mill : mka::Table<"mills"> {
  using Flour = mka::Column<Mill, "flour", std::int64_t>;
};

void define_mills(mka::Game& game) {
  game.table<Mill::Flour>({.rows = 4});
  game.system("grind", mka::Every::day, [](mka::WriteAny<Mill::Flour> flour) {
    std::int64_t& cell = flour[mka::Ref<Mill>{2}];
    cell += 3;  // The write that `debug` finds.
  });
}

struct Treasury {
  std::array<std::int32_t, 2> candidates = {};
  std::int32_t gold = 0;
};

void describe(mka::Describe<Treasury>& state) {
  state.field("candidates", &Treasury::candidates).field("gold", &Treasury::gold);
}

/// With `PLANTED_FAULT` set, 'collect' leaves another order, which 'sort' repairs, and 'pay' pays
/// more in the third step. With `PLANTED_BOT` set, the bot writes to the state.
void define_treasury(mka::Attach<Treasury>& game) {
  const bool is_faulty = std::getenv("PLANTED_FAULT") != nullptr;
  game.start([](std::uint64_t /*seed*/) { return Treasury(); });
  game.step([is_faulty](Treasury& treasury) {
    treasury.candidates = is_faulty ? std::array{2, 1} : std::array{1, 2};
    mka::end_part("collect");
    treasury.gold += is_faulty && treasury.gold == 20 ? 11 : 10;
    mka::end_part("pay");
    treasury.candidates = {1, 2};
    mka::end_part("sort");
  });
  game.bot("adviser", [](Treasury& treasury, mka::BotOrders& /*orders*/) {
    if (std::getenv("PLANTED_BOT") != nullptr) ++treasury.gold;
  });
  game.restorable();
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace mka::test::planted;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 3 && arguments[0] == "watch") {
    const Plan plan(static_cast<std::uint32_t>(std::stoul(arguments[1])), true);
    Machine(plan, arguments[2] == "faulty").run_watched({});
    return 0;
  }
  return mka::cli::run(argc, argv,
                       {{"mills", "One system with one write", define_mills},
                        {"treasury", "Three parts", mka::attach(define_treasury)}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
