// Measures the cost of a list field in a command, and of traversing a list variable.

#include <mka/game.hpp>
#include <mka/state/command_wire.hpp>

#include "bench.hpp"

namespace mka::bench::commands {
namespace {

constexpr std::uint32_t path_length = 200;

struct Tile : Table<"tiles"> {
  using Visits = Column<Tile, "visits", std::uint32_t>;
};
using Route = ListVar<Tile, "route", Ref<Tile>>;

struct VisitOne {
  Ref<Tile> tile;
  static constexpr auto record = describe("visit_one", "tile");
};
struct VisitAll {
  std::vector<Ref<Tile>> tiles;
  static constexpr auto record = describe("visit_all", "tiles");
};

std::vector<Ref<Tile>> list_tiles() {
  std::vector<Ref<Tile>> tiles;
  for (std::uint32_t row = 0; row < path_length; ++row) tiles.push_back({row});
  return tiles;
}

void benchmark_list_command() {
  Game game("visits");
  game.table<Tile::Visits>({.rows = path_length});
  game.command([](VisitOne command, WriteAny<Tile::Visits> visits) {
    ++visits[command.tile];
    return true;
  });
  game.command([](const VisitAll& command, WriteAny<Tile::Visits> visits) {
    for (const auto tile : command.tiles) ++visits[tile];
    return true;
  });
  const auto rules = std::move(game).finish();
  const std::vector one{make_command(*rules, VisitAll{list_tiles()})};
  std::vector<Command> many;
  for (const auto tile : list_tiles()) many.push_back(make_command(*rules, VisitOne{tile}));

  constexpr int step_count = 500;
  World list_world(rules, 1, {.threads = 1});
  World scalar_world(rules, 1, {.threads = 1});
  const auto make_stepper = [](World& world, const std::vector<Command>& commands) {
    return [&world, &commands] {
      for (int step = 0; step < step_count; ++step) world.step(commands);
    };
  };
  const auto times = time_workloads({{"one with a list", make_stepper(list_world, one)},
                                     {"200 scalar", make_stepper(scalar_world, many)}});
  require_true(list_world.fingerprint() == scalar_world.fingerprint(), "both visit the same tiles");
  report_ratio("A step that is given 200 tiles", times[0].divide_by(step_count),
               times[1].divide_by(step_count), make_max_ratio(1));
  const CommandWire wire(rules->schema);
  const auto measure_encoded_size = [&](const char* name, const std::vector<Command>& commands) {
    return Measurement{name, static_cast<double>(wire.encode(commands).size()), Unit::bytes};
  };
  report_ratio("Their message", measure_encoded_size("one with a list", one),
               measure_encoded_size("200 scalar", many));
}

/// Creates a world in which each tile has a route through all tiles. Each step removes the first
/// item of every route.
World create_walker_world(bool uses_pop_front) {
  Game game("walkers");
  game.table<Tile::Visits>({.rows = path_length});
  game.variables<Route>();
  game.start("plan", [](Entities<Tile> tiles, WriteVar<Route> route) {
    for (const auto tile : tiles) route.assign(tile, list_tiles());
  });
  game.system("walk", Every::day, [uses_pop_front](Entities<Tile> tiles, WriteVar<Route> route) {
    for (const auto tile : tiles) {
      if (const auto next = route.front(tile))
        uses_pop_front ? route.pop_front(tile) : route.remove(tile, *next);
    }
  });
  return {std::move(game).finish(), 1, {.threads = 1}};
}

void benchmark_list_traversal() {
  std::optional<World> world;
  const auto traverse_routes = [&] {
    for (std::uint32_t step = 0; step < path_length; ++step) world->step();
    require_true(world->rows(world->schema().table_named("tiles@route")) == 0, "all have arrived");
  };
  const auto times = time_workloads(
      {{"pop_front", traverse_routes, [&] { world = create_walker_world(true); }},
       {"remove, which rewrites", traverse_routes, [&] { world = create_walker_world(false); }}},
      {.round_count = 3});
  constexpr double hop_count = path_length * path_length;
  report_ratio("A hop along a path of 200", times[0].divide_by(hop_count),
               times[1].divide_by(hop_count), make_max_ratio(0.1));
}

const Benchmark lists_in_commands{"lists/command", "A list in a command", benchmark_list_command};
const Benchmark list_traversal{"lists/walking", "Walking along a list variable",
                               benchmark_list_traversal};

}  // namespace
}  // namespace mka::bench::commands
