// A watched game whose description and faults are set by its arguments: compared-game KEY=VALUE...
//
//   ticks=N, units=N  The length of the run and the size of the table.
//   MEMBER=TICK       Changes gold, hp, x, y, id or order in that tick, once. hp and the others are
//                     those of the unit at index 1.
//   blip=TICK         Makes world.mood differ in that tick only.
//   only=NAME         Describes only world.NAME.
//   with=VARIANT      bonus adds a column and a table, wide widens gold, keyless omits the key of
//                     the units, swapped renumbers the moods, and renamed renames the game.
//   parts=LETTERS     Each letter ends a part of that name. A lowercase one first adds to gold.
//   part=INDEX        The part in which gold changes.
//   unmarked=1        Omits begin_tick.
//   noise=1           Randomizes x in each tick, so that its changes are too large to be logged.
//   menu=TICK         First runs a watch of another description, which differs from that tick on.
//   exit=N            The exit code.
//   throw=TICK, abort=TICK, fail=TICK  Ends in that tick: main catches the exception, and fail
//                     calls _Exit.

#include <cstdint>
#include <cstdlib>
#include <map>
#include <mka/attach.hpp>
#include <mka/watch.hpp>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace compared_game {
namespace {

enum class Mood : std::uint8_t { calm, angry };
enum class SwappedMood : std::uint8_t { angry, calm };

struct Unit {
  std::uint32_t id = 0;
  std::int32_t hp = 100;
  std::uint64_t x = 0;
  std::uint64_t y = 0;
  std::vector<std::int32_t> orders = {1};
};

struct Game {
  std::int32_t gold = 0;
  Mood mood = Mood::calm;
  std::vector<Unit> units;
};

std::map<std::string, std::string> settings;

int get_number(const std::string& key, int default_value = 0) {
  return settings.contains(key) ? std::stoi(settings[key]) : default_value;
}

void describe_game(mka::Describe<Game>& state) {
  const std::string variant = settings["with"];
  if (!settings["only"].empty()) {
    state.field(settings["only"], &Game::gold);
    return;
  }
  if (variant == "bonus") {
    state.field("bonus", [](const Game& game) { return game.gold * 2; });
    state.table("ghosts", &Game::units).field("hp", &Unit::hp);
  }
  if (variant == "wide") {
    state.field("gold", [](const Game& game) { return std::int64_t{game.gold}; });
  } else {
    state.field("gold", &Game::gold);
  }
  if (variant == "swapped") {
    state.field("mood", [](const Game& game) {
      return game.mood == Mood::calm ? SwappedMood::calm : SwappedMood::angry;
    });
  } else {
    state.field("mood", &Game::mood);
  }
  auto units = variant == "keyless" ? state.table("units", &Game::units)
                                    : state.table("units", &Game::units, mka::key("id", &Unit::id));
  units.field("hp", &Unit::hp)
      .field("position.x", &Unit::x)
      .field("position.y", &Unit::y)
      .field("orders", &Unit::orders);
}

void run_menu(int fault_tick) {
  Game menu;
  mka::Watch watch("menu", menu,
                   [](mka::Describe<Game>& state) { state.field("cursor", &Game::gold); });
  for (int tick = 1; tick <= 3; ++tick) {
    menu.gold += tick == fault_tick ? 2 : 1;
    watch.tick();
  }
}

void run_tick(Game& game, int tick) {
  const auto is_due = [&](const char* key) { return get_number(key) == tick; };
  if (get_number("unmarked") == 0) mka::begin_tick();
  const std::string parts = settings.contains("parts") ? settings["parts"] : "p";
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (parts[index] >= 'a') game.gold += parts[index];
    if (is_due("gold") && static_cast<int>(index) == get_number("part")) game.gold += 1'000;
    mka::end_part(parts.substr(index, 1));
  }
  std::mt19937_64 random(static_cast<std::uint64_t>(tick));
  for (Unit& unit : game.units) {
    if (get_number("noise") != 0) unit.x = random();
  }
  Unit& unit = game.units[1];
  game.mood = is_due("blip") ? Mood::angry : Mood::calm;
  unit.hp -= is_due("hp") ? 4 : 1;
  if (is_due("x")) ++unit.x;
  if (is_due("y")) ++unit.y;
  if (is_due("id")) unit.id += 1'000'000;
  if (is_due("order")) unit.orders.push_back(2);
  mka::end_part("units");
  if (is_due("throw")) throw std::runtime_error("the tick failed");
  if (is_due("abort")) std::abort();
  if (is_due("fail")) std::_Exit(3);
}

void run_game() {
  if (settings.contains("menu")) run_menu(get_number("menu"));
  Game game;
  for (int index = 0; index < get_number("units", 3); ++index)
    game.units.push_back({static_cast<std::uint32_t>(10 + index)});
  mka::Watch watch(settings["with"] == "renamed" ? "other" : "battle", game, describe_game);
  for (int tick = 1; tick <= get_number("ticks", 10); ++tick) {
    run_tick(game, tick);
    watch.tick();
  }
}

}  // namespace
}  // namespace compared_game

int main(int argc, char** argv) try {
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    const std::size_t separator = argument.find('=');
    compared_game::settings[argument.substr(0, separator)] = argument.substr(separator + 1);
  }
  compared_game::run_game();
  return compared_game::get_number("exit");
} catch (const std::exception&) {
  return 1;
}
