// A watched game. FAULT selects a fault in tick 3. A comment that starts with "line:" names its
// line for commands_test.py.

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mka/watch.hpp>
#include <string_view>
#include <thread>
#include <vector>

namespace {

struct Actor {
  virtual ~Actor() = default;
  int id = 1;
};

struct Archer : Actor {
  int arrows = 20;
};

struct Missile {
  int range = 0;
  int damage = 0;
};

struct Battle {
  int tick = 0;
  std::uint64_t random_state = 1;
  std::vector<std::unique_ptr<Actor>> actors;
  std::vector<Missile> missiles{{1, 1}, {2, 2}};
};

void describe(mka::Describe<Missile>& missile) {
  missile.field("range", &Missile::range).field("damage", &Missile::damage);
}

void describe(mka::Describe<Archer>& archer) { archer.field("arrows", &Archer::arrows); }

void describe(mka::Describe<Actor>& actor) {
  actor.when("archer", [](Actor& base) { return dynamic_cast<Archer*>(&base); });
}

void describe(mka::Describe<Battle>& state) {
  state.field("tick", &Battle::tick).field("random_state", &Battle::random_state);
  state.generator("random_state");
  state.table("actors", &Battle::actors, mka::key("id", &Actor::id));
  state.table("missiles", &Battle::missiles);
}

bool has_fault(const Battle& battle, std::string_view name) {
  const char* const fault = std::getenv("FAULT");
  return battle.tick == 3 && fault != nullptr && fault == name;
}

template <class State>
void draw_random(State& state) {
  state.random_state = state.random_state * 48'271 + 1;
}

void spawn_archer(Battle& battle) {
  auto archer = std::make_unique<Archer>();
  archer->id = 2;
  archer->arrows = has_fault(battle, "new_row") ? 6 : 5;  // line: new_row
  battle.actors.push_back(std::move(archer));
}

void run_tick(Battle& battle, bool is_predicted) {
  ++battle.tick;
  if (has_fault(battle, "draw") && !is_predicted) draw_random(battle);  // line: draw
  auto& archer = static_cast<Archer&>(*battle.actors[0]);
  const int shot_count = has_fault(battle, "subclass") ? 2 : 1;
  std::jthread([&] {
    archer.arrows -= shot_count;  // line: subclass
  }).join();
  if (battle.tick != 3 || is_predicted) return;
  spawn_archer(battle);
  battle.missiles[1].damage += has_fault(battle, "before_growth") ? 2 : 1;  // line: before_growth
  battle.missiles.reserve(100'000);  // The step maps this memory.
  battle.missiles.push_back({3, 3});
  if (has_fault(battle, "after_growth")) battle.missiles[1].damage = 9;  // line: after_growth
}

}  // namespace

int main() {
  Battle battle;
  battle.actors.push_back(std::make_unique<Archer>());
  mka::Watch watch("battle", battle);
  const bool rewinds = std::getenv("REWIND") != nullptr;
  if (rewinds) watch.set_max_rewind(1);
  while (battle.tick < 5) {
    if (rewinds && battle.tick == 2) {
      run_tick(battle, true);
      watch.tick();
      battle.tick = 2;
      watch.rewind_to(2);
    }
    run_tick(battle, false);
    watch.tick();
  }
}
