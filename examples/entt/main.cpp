// A restorable game on EnTT: sheep on a ring of meadows are born, graze, and starve.

#include <array>
#include <cstdint>
#include <entt/entity/registry.hpp>
#include <mka/attach.hpp>
#include <mka/attach/entt.hpp>
#include <mka/cli.hpp>

namespace {

constexpr std::uint32_t meadow_count = 64;

struct Position {
  std::uint32_t meadow = 0;
};
struct Belly {
  static constexpr bool in_place_delete = true;
  std::int32_t food = 6;
};
struct Lamb {
  entt::entity mother = entt::null;
};
struct Hungry {};

struct Flock {
  std::uint64_t rng = 0;
  std::array<std::int32_t, meadow_count> grass = {};
  entt::registry registry = {};

  std::uint32_t draw_below(std::uint32_t limit) {
    rng = rng * 6'364'136'223'846'793'005U + 1'442'695'040'888'963'407U;
    return static_cast<std::uint32_t>(rng >> 33) % limit;
  }

  entt::entity add_sheep(Position position) {
    const entt::entity sheep = registry.create();
    registry.emplace<Position>(sheep, position);
    registry.emplace<Belly>(sheep);
    return sheep;
  }
};

Flock create_flock(std::uint64_t seed) {
  Flock flock{.rng = seed};
  for (int count = 0; count < 100; ++count) flock.add_sheep({flock.draw_below(meadow_count)});
  return flock;
}

// The first sheep visited gets the grass, so the iteration order of each view matters.
void update_flock(Flock& flock) {
  entt::registry& registry = flock.registry;
  for (std::int32_t& grass : flock.grass) grass += 2;
  for (auto [sheep, position] : registry.view<Position, Hungry>().each())
    position.meadow = (position.meadow + flock.draw_below(3)) % meadow_count;
  registry.clear<Hungry>();
  for (auto [sheep, belly, position] : registry.view<Belly, Position>().each()) {
    if (flock.grass[position.meadow] >= 2) {
      flock.grass[position.meadow] -= 2;
      ++belly.food;
    } else if (--belly.food == 0) {
      registry.destroy(sheep);
    } else {
      registry.emplace<Hungry>(sheep);
    }
  }
  for (auto [lamb, kin] : registry.view<Lamb>().each()) {
    if (!registry.valid(kin.mother) || flock.draw_below(8) == 0) registry.remove<Lamb>(lamb);
  }
  for (auto [sheep, position, belly] : registry.view<Position, Belly>(entt::exclude<Lamb>).each()) {
    if (belly.food < 10) continue;
    belly.food -= 6;
    registry.emplace<Lamb>(flock.add_sheep(position), sheep);
  }
}

void describe(mka::Describe<Flock>& state) {
  state.value("rng", &Flock::rng).value("grass", &Flock::grass);
  auto registry = mka::describe_registry(state, &Flock::registry);
  registry.component<Position>("place").field("meadow", &Position::meadow);
  registry.component<Belly>("belly").field("food", &Belly::food);
  registry.component<Lamb>("lamb").field("mother", &Lamb::mother);
  registry.component<Hungry>("hungry");
}

void define_game(mka::Attach<Flock>& game) {
  game.start(create_flock);
  game.step(update_flock);
  game.restorable();
}

}  // namespace

int main(int argc, char** argv) {
  return mka::cli::run(argc, argv,
                       {{"entt", "A flock in an EnTT registry", mka::attach(define_game)}});
}
