// A deterministic bug that requires three commands to reproduce, as an input for `mka shrink`.

#include <cstdlib>
#include <optional>
#include <string>

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

struct Borrow {
  Ref<Town> town;
  std::int32_t amount = 0;

  static constexpr auto record = describe("borrow", "town", "amount");
};

struct Pardon {
  Ref<Town> town;

  static constexpr auto record = describe("pardon", "town");
};

struct Repay {
  Ref<Town> town;

  static constexpr auto record = describe("repay", "town");
};

bool handle_borrow(Borrow command, WriteAny<Town::Debt> debt,
                   WriteAny<Town::Instalment> instalment) {
  if (command.amount <= 0 || command.amount > 1'000 || debt.get(command.town) != 0) return false;
  debt[command.town] = instalment[command.town] = command.amount;
  return true;
}

void run_banker_bot(Random<"banker"> rng, Issue<Borrow> lend, Issue<Pardon> pardon,
                    Issue<Repay> repay) {
  const Ref<Town> town{static_cast<std::uint32_t>(rng.pick(the_world, 24))};
  const std::size_t choice = rng.pick(the_world, 3, 1);
  if (choice == 0) lend(1, {town, static_cast<std::int32_t>(rng.between(the_world, 10, 500, 2))});
  if (choice == 1) pardon(1, {town});
  if (choice == 2) repay(1, {town});
}

std::optional<std::string> check_no_negative_debt(Towns towns, Read<Town::Debt> debt) {
  for (auto town : towns) {
    if (debt[town] < 0) return "town " + std::to_string(town.index()) + " has a negative debt";
  }
  return std::nullopt;
}

}  // namespace

void define_loans(Game& game, std::string_view fault) {
  const bool should_abort = fault == "crash";
  const bool is_faulty = should_abort || fault == "bad_debt";
  game.command<handle_borrow>();
  game.command([is_faulty](Pardon command, WriteAny<Town::Debt> debt,
                           WriteAny<Town::Instalment> instalment) {
    debt[command.town] = 0;
    if (!is_faulty) instalment[command.town] = 0;  // The bug: the instalment stays due.
    return true;
  });
  game.command([should_abort](Repay command, WriteAny<Town::Debt> debt,
                              WriteAny<Town::Instalment> instalment) {
    const std::int64_t remainder =
        std::int64_t{debt.get(command.town)} - instalment.get(command.town);
    if (should_abort && remainder < 0) std::abort();
    debt[command.town] = static_cast<std::int32_t>(remainder);
    instalment[command.town] = 0;
    return true;
  });
  game.bot<run_banker_bot>("banker");
  game.invariant<check_no_negative_debt>("no_negative_debt");
}

}  // namespace faults
