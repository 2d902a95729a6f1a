#include "scale.hpp"

#include <algorithm>

namespace scale {
namespace {

using namespace mka;

constexpr std::size_t country_count = 250;

// `--poke` and `mka patch` can put any value in a cell. These functions wrap, as signed overflow is
// undefined and its results differ between compilers.
std::int64_t wrapping_add(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
std::int64_t wrapping_subtract(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}
std::int64_t wrapping_multiply(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

void grow_pops(Rows<Pop> batch, OwnGroups<Pop::Home> groups, ReadOwn<Location::Growth> growth,
               ReadOwn<Location::Wage> wages, Write<Pop::Size> size, Write<Pop::Wealth> wealth) {
  for (auto [location, pops] : groups.split(batch)) {
    const std::int64_t rate = growth[location];
    const std::int64_t wage = wages[location];
    for (auto pop : pops) {
      const std::int64_t grown = wrapping_add(size[pop], wrapping_multiply(size[pop], rate) >> 24);
      size[pop] = grown;
      wealth[pop] =
          wrapping_add(wealth[pop], (wrapping_multiply(grown, wage) >> 16) - (wealth[pop] >> 9));
    }
  }
}

void count_population(Rows<Location> locations, Now now, OwnGroups<Pop::Home> pops_by_home,
                      ReadOwn<Pop::Size> size, Read<Location::Capacity> capacity,
                      Write<Location::Population> population, Write<Location::Growth> growth) {
  const auto season = static_cast<std::int64_t>(now.step % 365) - 182;
  for (auto location : locations) {
    std::int64_t people = 0;
    for (auto pop : pops_by_home[location]) people = wrapping_add(people, size[pop]);
    population[location] = people;
    const std::int64_t divisor = std::max<std::int64_t>(capacity[location], 1);
    growth[location] =
        std::clamp<std::int64_t>(
            wrapping_multiply(wrapping_subtract(divisor, people), 2'048) / divisor, -2'048, 2'048) +
        season;
  }
}

struct Payment {
  Ref<Country> country;
  std::int64_t amount = 0;

  static constexpr auto record = describe("payment", "country", "amount");
};

void levy_taxes(Rows<Location> locations, Read<Location::Owner> owner,
                Read<Location::Population> population, Read<Location::Wage> wage,
                Read<Country::Tax> tax, Send<Payment> pay) {
  for (auto location : locations) {
    const std::int64_t income = wrapping_multiply(population[location], wage[location]) >> 16;
    pay(owner[location], wrapping_multiply(income, tax[owner[location]]) / 1'000);
  }
}

void receive_payment(Payment payment, WriteAny<Country::Treasury> treasury) {
  treasury[payment.country] = wrapping_add(treasury.get(payment.country), payment.amount);
}

void update_satisfaction(Rows<Pop> pops, Random<"mood"> rng, Read<Pop::Size> size,
                         Read<Pop::Wealth> wealth, Write<Pop::Satisfaction> satisfaction) {
  for (auto pop : pops) {
    const std::int64_t change =
        (wealth[pop] > wrapping_multiply(size[pop], 8) ? 256 : -256) + rng.between(pop, -512, 512);
    satisfaction[pop] =
        std::clamp<std::int64_t>(wrapping_add(satisfaction[pop], change), 0, 65'536);
  }
}

bool set_tax(SetTax command, WriteAny<Country::Tax> tax) {
  if (command.rate < 0 || command.rate > 1'000) return false;
  tax[command.country] = command.rate;
  return true;
}

bool grant_wealth(Grant command, WriteAny<Pop::Wealth> wealth) {
  wealth[command.pop] = wrapping_add(wealth.get(command.pop), command.amount);
  return true;
}

}  // namespace

void define_game(Game& game) {
  const auto pops =
      static_cast<std::size_t>(game.setting("pops", 2'000'000, 1, 200'000'000, "population units"));
  game.calendar(Date::of(1444, 11, 11));
  game.table<Country::Tax, Country::Treasury>({.rows = country_count});
  game.table<Location::Owner, Location::Wage, Location::Population, Location::Capacity,
             Location::Growth>({.rows = std::max(country_count, pops * 3 / 200)});
  game.table<Pop::Home, Pop::Size, Pop::Wealth, Pop::Satisfaction, Pop::Literacy, Pop::Founded,
             Pop::Culture, Pop::Religion, Pop::Kind>({.rows = pops});
  define_start(game);

  game.system<grow_pops>("growth", Every::day);
  game.system<count_population>("census", Every::day);
  game.system<levy_taxes>("tax", Every::day);
  game.system<update_satisfaction>("mood", Every::month);
  game.message<receive_payment>();
  game.command<set_tax>();
  game.command<grant_wealth>();
}

}  // namespace scale
