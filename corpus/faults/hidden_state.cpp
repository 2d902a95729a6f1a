// Faults from undeclared state and untracked writes.

#include <algorithm>
#include <memory>
#include <optional>

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

/// Exposes an accessor's raw pointer, which bypasses access checks and dirty bits.
template <class Accessor>
struct Unguarded : Accessor {
  using Accessor::Accessor;
  std::int32_t* get_cells() const { return this->cells_; }
};

std::int32_t compute_price(std::int32_t grain) {
  return 100'000 / (std::clamp(grain, 0, 9'999) + 50);
}

void define_prices(Game& game, bool is_faulty) {
  game.system("prices", Every::week,
              [](Towns towns, Read<Town::Grain> grain, WriteAny<Town::Price> price) {
                for (auto town : towns) price[town] = compute_price(grain[town]);
              });
  game.query("tooltip",
             [is_faulty](Now now, Read<Town::Grain> grain, Unguarded<Read<Town::Price>> price) {
               const Ref<Town> hovered{static_cast<std::uint32_t>(now.step / 5 * 37 % town_count)};
               const std::int32_t fresh = compute_price(grain[hovered]);
               // The bug: the query stores the new price, so hovering changes the state.
               if (is_faulty && price[hovered] != 0) price.get_cells()[hovered.row] = fresh;
             });
}

void define_walls(Game& game, bool is_faulty) {
  game.system("masons", Every::week,
              [is_faulty](Towns towns, Now now, Unguarded<WriteAny<Town::Walls>> walls) {
                const auto town = towns[static_cast<std::size_t>(now.step * 31 % town_count)];
                // The bug: a write through the raw pointer sets no dirty bit.
                (is_faulty ? walls.get_cells()[town.index()] : walls[town]) = now.date.days;
              });
}

void define_tolls(Game& game, bool is_faulty) {
  const auto cache = std::make_shared<std::optional<std::int64_t>>();
  game.system(
      "tolls", Every::day,
      [is_faulty, cache](Towns towns, Now now, Read<Town::Grain> grain, WriteAny<Town::Toll> toll) {
        // The bug: the total is cached for a month, but a loaded game recomputes it.
        std::int64_t total = 0;
        if (is_faulty && *cache && now.date.day() != 1) {
          total = **cache;
        } else {
          for (auto town : towns) total += grain[town];
        }
        if (is_faulty) *cache = total;
        for (auto town : towns) toll[town] = static_cast<std::int32_t>(total % 1'000);
      });
}

void count_supply(Towns towns, Read<Town::People> people, WriteAny<Town::Supply> supply) {
  for (auto town : towns) supply[town] = people[town] / 8;
}

void define_supply(Game& game, bool is_faulty) {
  game.start<count_supply>("first_supply");
  game.system<count_supply>("supply", Every::week);
  // The bug: supply is a week old in a running game, and up to date in a loaded one.
  if (is_faulty) game.hook<count_supply>("refresh_supply", Point::load);
}

void define_charters(Game& game, bool is_faulty) {
  game.system("charters", Every::week,
              [is_faulty](Towns towns, Now now, WriteAny<Town::Charter> charter) {
                // The bug: the static counter continues from the previous game.
                static std::int32_t issued = 0;
                const auto town = towns[static_cast<std::size_t>(now.step % town_count)];
                charter[town] = is_faulty ? ++issued : static_cast<std::int32_t>(now.step / 7 + 1);
              });
}

}  // namespace

void define_hidden_state_faults(Game& game, std::string_view fault) {
  define_prices(game, fault == "tooltip");
  define_walls(game, fault == "unmarked_write");
  define_tolls(game, fault == "unsaved_cache");
  define_supply(game, fault == "load_hook");
  define_charters(game, fault == "global_counter");
}

}  // namespace faults
