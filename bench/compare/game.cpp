// The watched game of the benchmark `compare`: compare_game TICKS [FAULT_TICK [extended]]

#include <cstdint>
#include <cstdlib>
#include <mka/watch.hpp>
#include <vector>

namespace {

struct Unit {
  std::uint32_t id = 0;
  std::int32_t hp = 0;
  std::uint32_t x = 0;
  std::uint32_t sprite = 0;
};

struct Battle {
  std::vector<Unit> units = std::vector<Unit>(1'000);
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const unsigned long tick_count = std::strtoul(argv[1], nullptr, 10);
  const unsigned long fault_tick = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 0;
  Battle battle;
  for (std::uint32_t id = 0; Unit& unit : battle.units) unit.id = ++id;
  mka::Watch watch("battle", battle, [argc](mka::Describe<Battle>& state) {
    auto units = state.table("units", &Battle::units, mka::key("id", &Unit::id));
    units.field("hp", &Unit::hp).field("x", &Unit::x);
    if (argc > 3) units.field("sprite", &Unit::sprite);
  });
  for (unsigned long tick = 1; tick <= tick_count; ++tick) {
    for (std::size_t index = tick % 20; index < battle.units.size(); index += 20)
      battle.units[index].x += battle.units[index].id;
    if (tick == fault_tick) --battle.units[7].hp;
    watch.tick();
  }
}
