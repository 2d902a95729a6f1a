#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "games.hpp"

// A game that changes containers of every kind at random.

namespace mka::test::churn {

struct Unit {
  std::uint32_t id = 0;
  std::uint32_t sprite = 0;  ///< Not described. The game sets it to the id, and a load to 0.
  std::int16_t health = 0;
  bool is_asleep = false;
  double energy = 0;
  char name[6] = {};
  std::string motto;
  std::vector<std::int32_t> orders;
  std::variant<int, std::vector<std::uint8_t>> plan;
  Unit* enemy = nullptr;  ///< An element of `State::owned`.
  Unit* next = nullptr;
};

inline void describe(Describe<Unit>& unit) {
  unit.field("id", &Unit::id).field("health", &Unit::health).field("is_asleep", &Unit::is_asleep);
  unit.field("energy", &Unit::energy).text("name", &Unit::name).field("motto", &Unit::motto);
  unit.field("orders", &Unit::orders)
      .field("plan", &Unit::plan)
      .pointer("enemy", &Unit::enemy, "owned");
}

struct State {
  explicit State(std::uint64_t seed) : random(static_cast<std::uint32_t>(seed)) {}
  State(const State&) = delete;
  ~State() {
    while (first != nullptr) delete std::exchange(first, first->next);
  }

  std::minstd_rand random;
  std::uint32_t last_id = 0;
  std::vector<Unit> values;
  std::vector<std::unique_ptr<Unit>> owned;
  std::vector<std::unique_ptr<Unit>> unkeyed;
  std::list<Unit> nodes;
  std::deque<Unit> queue;
  std::map<std::uint32_t, Unit> by_id;
  Unit* first = nullptr;
  std::multiset<int> scores;
  std::optional<std::vector<int>> loot;
  std::vector<std::uint16_t> tiles = std::vector<std::uint16_t>(2'040);

  std::size_t draw(std::size_t limit) { return random() % limit; }

  /// Calls `visit(container name, unit)` for each unit.
  template <class Visit>
  void for_each_unit(const Visit& visit) {
    for (Unit& unit : values) visit("values", unit);
    for (auto& unit : owned) visit("owned", *unit);
    for (auto& unit : unkeyed) visit("unkeyed", *unit);
    for (Unit& unit : nodes) visit("nodes", unit);
    for (Unit& unit : queue) visit("queue", unit);
    for (auto& [id, unit] : by_id) visit("by_id", unit);
    for (Unit* unit = first; unit != nullptr; unit = unit->next) visit("linked", *unit);
  }

  Unit create_unit() {
    Unit unit;
    unit.sprite = unit.id = ++last_id;
    return unit;
  }

  template <class Sequence, class Create>
  void change_sequence(Sequence& sequence, const Create& create) {
    const auto position =
        std::next(sequence.begin(), static_cast<std::ptrdiff_t>(draw(sequence.size() + 1)));
    const std::size_t choice = draw(6);
    if (choice < 3) {
      sequence.insert(position, create());
    } else if (position != sequence.end()) {
      if (choice < 5) return void(sequence.erase(position));
      std::iter_swap(position, sequence.begin());
    }
  }

  void change_container() {
    const auto create_value = [&] { return create_unit(); };
    const auto create_owned = [&] { return std::make_unique<Unit>(create_unit()); };
    const std::size_t choice = draw(12);
    if (choice == 0) change_sequence(values, create_value);
    if (choice == 1) change_sequence(owned, create_owned);
    if (choice == 2) change_sequence(unkeyed, create_owned);
    if (choice == 3)
      draw(3) == 0 ? void(nodes.remove_if([&](Unit&) { return draw(4) == 0; }))
                   : nodes.push_front(create_unit());
    if (choice == 4)
      draw(3) == 0 && !queue.empty() ? queue.pop_front() : queue.push_back(create_unit());
    if (choice == 5 && by_id.erase(static_cast<std::uint32_t>(draw(last_id + 1))) == 0) {
      Unit unit = create_unit();
      by_id[unit.id] = unit;
    }
    if (choice == 6) {
      auto* const unit = new Unit(create_unit());
      unit->next = std::exchange(first, unit);
    }
    if (choice == 7 && first != nullptr && draw(2) == 0) delete std::exchange(first, first->next);
    if (choice == 8 && scores.erase(static_cast<int>(draw(8))) == 0)
      scores.insert(static_cast<int>(draw(3)));
    if (choice == 9)
      loot = draw(2) == 0 ? std::optional(std::vector<int>(draw(3), 7)) : std::nullopt;
    if (choice == 10) tiles.resize(2'030 + draw(40), 3);
    if (choice == 11) ++tiles[draw(tiles.size())];
  }

  void change_unit(Unit& unit) {
    const std::size_t choice = draw(40);
    if (choice == 0) --unit.health;
    if (choice == 1) unit.is_asleep = !unit.is_asleep;
    if (choice == 2) unit.energy += 0.5;
    if (choice == 3) unit.name[0] = static_cast<char>('a' + draw(3));
    if (choice == 4) unit.motto = std::string(draw(30), 'm');
    if (choice == 5) unit.orders.resize(draw(4), static_cast<int>(draw(9)));
    if (choice == 6) unit.plan = static_cast<int>(draw(2));
    if (choice == 7) unit.plan = std::vector<std::uint8_t>(draw(3), 1);
    if (choice == 8 && !owned.empty()) unit.enemy = owned[draw(owned.size())].get();
  }

  void run_step() {
    for (std::size_t count = draw(8); count > 0; --count) {
      change_container();
      // This precedes the next allocation, which could reuse a destroyed enemy's address.
      for_each_unit([&](const char* /*container*/, Unit& unit) {
        if (!std::ranges::contains(owned, unit.enemy, [](auto& enemy) { return enemy.get(); }))
          unit.enemy = nullptr;
      });
    }
    end_part("containers");
    for_each_unit([&](const char* /*container*/, Unit& unit) { change_unit(unit); });
  }
};

inline void rebuild_linked_units(State& state, const SavedItems& saved) {
  for (const Unit* unit : saved.list_removed<Unit>()) delete unit;
  Unit** link = &state.first;
  for (std::size_t row = 0; row < saved.size(); ++row) {
    *link = saved.reuse<Unit>(row);
    if (*link == nullptr) saved.fill(row, *(*link = new Unit));
    link = &(*link)->next;
  }
  *link = nullptr;
}

/// `load_count` counts the calls of the after-load function.
inline std::shared_ptr<const Definition> define_game(int& load_count) {
  Attach<State> game("churn");
  Describe<State> state = game.state();
  const auto id = key("id", &Unit::id);
  state.value("random", &State::random).value("last_id", &State::last_id);
  state.table("values", &State::values, id);
  state.table("owned", &State::owned, id);
  state.table("unkeyed", &State::unkeyed);
  state.table("nodes", &State::nodes, key("id", &Unit::id, Order::any));
  state.table("queue", &State::queue, id);
  state.table("by_id", &State::by_id);
  state.table("linked", linked(&State::first, &Unit::next, rebuild_linked_units), id);
  state.field("scores", &State::scores).field("loot", &State::loot).field("tiles", &State::tiles);
  game.start([](std::uint64_t seed) { return std::make_unique<State>(seed); });
  game.step(&State::run_step);
  game.restorable([&load_count](State& /*state*/) { ++load_count; });
  return std::move(game).finish();
}

}  // namespace mka::test::churn
