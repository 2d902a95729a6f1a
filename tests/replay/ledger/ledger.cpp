#include "ledger.hpp"

#include <cstdlib>
#include <mka/game.hpp>
#include <stdexcept>

namespace mka::test {
namespace {

struct Account : Table<"accounts"> {
  using Balance = Column<Account, "balance", std::int64_t>;
  using Debt = Column<Account, "debt", std::int64_t>;
};

struct Deposit {
  Ref<Account> account;
  std::int64_t amount;

  static constexpr auto record = describe("deposit", "account", "amount");
};

std::optional<std::string> check_balance_limit(Entities<Account> accounts,
                                               Read<Account::Balance> balance) {
  for (auto account : accounts) {
    if (balance[account] > max_balance) return "an account is over the limit";
  }
  return std::nullopt;
}

}  // namespace

void Ledger::define_game(Game& game) const {
  const auto rows = game.setting("accounts", 4, 1, 1'000'000, "how many accounts there are");
  game.calendar(Date::of(1600, 1, 1));
  game.rules_version(rules_version);
  game.content("rates", content);
  game.add_table({"accounts"}, {.rows = static_cast<std::size_t>(rows)});
  if (has_camera) game.add_column("accounts", {.name = "camera", .type = Type::u8, .local = true});
  game.add_column("accounts", Account::Balance::get_info());
  if (has_debt) game.add_column("accounts", Account::Debt::get_info());

  game.start("open", [amount = opening_balance](Entities<Account> accounts,
                                                WriteAny<Account::Balance> balance) {
    for (auto account : accounts) balance[account] = amount;
  });
  game.system("interest", Every::day,
              [from = bonus_start_step, extra = extra_interest](Rows<Account> accounts, Now now,
                                                                Write<Account::Balance> balance) {
                const bool bonus = from != 0 && now.step + 1 >= from;
                for (auto account : accounts)
                  balance[account] += (bonus ? 2 : 1) + extra(now.step + 1);
              });
  game.command([zero = accepts_zero](Deposit order, WriteAny<Account::Balance> balance) {
    if (order.amount == throwing_amount) throw std::runtime_error("the vault is on fire");
    if (order.amount == crashing_amount) std::abort();
    if (order.amount < (zero ? 0 : 1)) return false;
    balance[order.account] += order.amount;
    return true;
  });
  game.invariant("nobody_is_too_rich", [notify = on_invariant](Entities<Account> accounts,
                                                               Read<Account::Balance> balance) {
    notify();
    return check_balance_limit(accounts, balance);
  });
}

std::shared_ptr<const Rules> Ledger::create_rules() const {
  Game game("ledger");
  define_game(game);
  return std::move(game).finish();
}

}  // namespace mka::test
