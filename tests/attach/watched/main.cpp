// Usage: watched TICKS [FAULT TICK]

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mka/watch.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Ship {
  int id = 0;
  int fuel = 100;
  int range = 0;
  std::string name = "ship";
};

std::vector<Ship> ships;
Ship* flagship = nullptr;
int scratch = 0;

void describe_fleet(mka::Describe<mka::Globals>& state) {
  state.value("scratch", &scratch).pointer("flagship", &flagship, "ships");
  state.table("ships", &ships, mka::key("id", &Ship::id))
      .field("range", &Ship::range)
      .field("fuel", &Ship::fuel)
      .field("name", &Ship::name);
}

void inject_fault(const std::string& fault) {
  static Ship unlisted_ship;
  if (fault == "nudge") ships[5].fuel += 3;
  if (fault == "rename") ships[5].name = "\x1b[31mwreck";
  if (fault == "erase") ships.erase(ships.begin() + 5);
  if (fault == "swap") std::swap(ships[5], ships[6]);
  if (fault == "dangle") flagship = &unlisted_ship;
  if (fault == "crash") std::abort();
  if (fault == "fail") std::exit(3);
  if (fault == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace

int main(int argc, char** argv) try {
  const int ticks = std::atoi(argv[1]);
  const std::string fault = argc > 3 ? argv[2] : "";
  for (int id = 0; id < 1'000; ++id) ships.push_back({.id = id * 10});
  flagship = ships.data();

  mka::Watch watch("fleet", describe_fleet);
  for (int tick = 1; tick <= ticks; ++tick) {
    // It differs by the fault's name, but only within a tick.
    scratch = static_cast<int>(fault.size());
    mka::end_part("prepare");
    for (Ship& ship : ships) --ship.fuel;
    if (!fault.empty() && tick == std::atoi(argv[3])) inject_fault(fault);
    mka::end_part("burn");
    for (Ship& ship : ships) ship.range = ship.fuel * 2;
    scratch = 0;
    watch.tick();
  }
  if (fault == "save") watch.save("fleet.mks");
  std::puts("the game's own output");
  return 0;
} catch (const mka::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
