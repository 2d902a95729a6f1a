#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mka/attach.hpp>
#include <mka/catalog.hpp>
#include <optional>
#include <random>
#include <stdexcept>
#include <variant>
#include <vector>

// A game with each kind of member whose valid values a schema cannot express.

namespace mka::test::zoo {

struct Food {
  int calories = 0;
};
inline const std::array<Food, 3> foods{{{10}, {20}, {30}}};

enum class Kind : std::uint8_t { lion = 1, zebra = 2 };

struct Keeper {
  int id = 0;
  int workload = 0;
};

struct Animal {
  Kind kind = Kind::lion;
  char name[8] = "Leo";
  int weight = 100;
  Keeper* keeper = nullptr;
  const Food* food = foods.data();
  std::variant<int, float> mood = 1;
  std::optional<int> cage = 1;
};

struct Zoo {
  std::minstd_rand random;
  std::vector<Keeper> keepers = {{4}, {9}};
  std::vector<Animal> animals = std::vector<Animal>(3);
};

inline void describe(Describe<Zoo>& state) {
  state.field("random", &Zoo::random);
  state.table("keepers", &Zoo::keepers, key("id", &Keeper::id))
      .field("workload", &Keeper::workload);
  state.table("animals", &Zoo::animals)
      .field("kind", &Animal::kind)
      .field("name", &Animal::name)
      .field("weight", &Animal::weight)
      .pointer("keeper", &Animal::keeper, "keepers")
      .constant("food", &Animal::food, foods)
      .field("mood", &Animal::mood)
      .field("cage", &Animal::cage);
}

/// Throws where a real game would crash.
inline void feed_animals(Zoo& state) {
  for (Animal& animal : state.animals) {
    if (animal.keeper == nullptr || animal.food == nullptr) throw std::logic_error("null pointer");
    if (animal.kind == Kind::lion) {
      ++std::get<int>(animal.mood);
    } else if (animal.kind == Kind::zebra) {
      ++std::get<float>(animal.mood);
    } else {
      throw std::logic_error("invalid kind");
    }
    animal.weight += animal.food->calories;
    animal.keeper->workload += animal.cage.value();
  }
}

inline void define_zoo(Attach<Zoo>& game) {
  game.start([](std::uint64_t /*seed*/) {
    auto state = std::make_unique<Zoo>();
    for (Animal& animal : state->animals) animal.keeper = &state->keepers[1];
    state->animals[1].kind = Kind::zebra;
    state->animals[1].mood = 0.5F;
    state->animals[1].food = &foods[1];
    return state;
  });
  game.step(feed_animals);
  game.restorable();
}

inline Catalog create_catalog() { return {{{"zoo", "", attach(define_zoo)}}}; }

}  // namespace mka::test::zoo
