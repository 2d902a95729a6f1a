// The size of a shooter's recording, with its change log and with only diagnostics.

#include <array>
#include <filesystem>
#include <list>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/watch.hpp>
#include <random>
#include <vector>

#include "bench.hpp"

namespace mka::bench {
namespace {

struct Actor {
  std::uint32_t id = 0;
  std::int32_t x = 0, y = 0, z = 0, momentum_x = 0, momentum_y = 0;  // In 16.16 fixed point.
  std::uint32_t angle = 0;
  std::int32_t countdown = -1;  ///< Ticks until the next animation state, or -1 for none.
  std::int32_t state = 0, frame = 0, health = 100, move_count = 0, sector = 0;
  std::int32_t flight_ticks = 0;  ///< Of a missile.
  bool is_chasing = false;
};
struct Sector {
  std::int32_t floor = 0, ceiling = 128 << 16, visit_stamp = 0;
  std::int16_t light = 160;
};
struct Light {
  std::int32_t sector = 0, countdown = 1;
};
struct Lift {
  std::int32_t sector = 0, direction = 1, countdown = 40;
};
struct Shooter {
  std::list<Actor> actors;
  std::vector<Sector> sectors = std::vector<Sector>(530);
  std::vector<Light> lights;
  std::vector<Lift> lifts;
  std::uint32_t next_id = 1;
  std::int32_t tick = 0, visit_stamp = 0;
  std::uint8_t draw_count = 0;
  std::minstd_rand random{1};

  std::int32_t draw_below(std::int32_t end) {
    ++draw_count;
    return static_cast<std::int32_t>(random() % static_cast<std::uint32_t>(end));
  }
  Sector& get_sector(std::int32_t index) { return sectors[static_cast<std::size_t>(index)]; }
};

void describe(Describe<Shooter>& state) {
  state.value("tick", &Shooter::tick)
      .value("next_id", &Shooter::next_id)
      .value("visit_stamp", &Shooter::visit_stamp)
      .value("draw_count", &Shooter::draw_count);
  state.table("actors", &Shooter::actors, key("id", &Actor::id))
      .field("x", &Actor::x)
      .field("y", &Actor::y)
      .field("z", &Actor::z)
      .field("momentum_x", &Actor::momentum_x)
      .field("momentum_y", &Actor::momentum_y)
      .field("angle", &Actor::angle)
      .field("countdown", &Actor::countdown)
      .field("state", &Actor::state)
      .field("frame", &Actor::frame)
      .field("health", &Actor::health)
      .field("move_count", &Actor::move_count)
      .field("sector", &Actor::sector)
      .field("flight_ticks", &Actor::flight_ticks);
  state.table("sectors", &Shooter::sectors)
      .field("floor", &Sector::floor)
      .field("ceiling", &Sector::ceiling)
      .field("light", &Sector::light)
      .field("visit_stamp", &Sector::visit_stamp);
  state.table("lights", &Shooter::lights)
      .field("sector", &Light::sector)
      .field("countdown", &Light::countdown);
  state.table("lifts", &Shooter::lifts)
      .field("sector", &Lift::sector)
      .field("direction", &Lift::direction)
      .field("countdown", &Lift::countdown);
}

void populate_level(Shooter& game) {
  while (game.actors.size() < 612) {
    Actor& actor = game.actors.emplace_back(
        Actor{game.next_id++, game.draw_below(4'096) << 16, game.draw_below(4'096) << 16});
    actor.sector = game.draw_below(530);
    if (game.draw_below(100) < 53) actor.countdown = 1 + game.draw_below(10);
    actor.is_chasing = actor.countdown > 0 && game.draw_below(100) < 14;
  }
  while (game.lights.size() < 40)
    game.lights.push_back({game.draw_below(530), 1 + game.draw_below(30)});
  while (game.lifts.size() < 4) game.lifts.push_back({game.draw_below(530)});
}

void chase_player(Shooter& game, Actor& actor) {
  constexpr std::array<std::int32_t, 8> speeds{524'288,  376'000,  0, -376'000,
                                               -524'288, -376'000, 0, 376'000};
  if (--actor.move_count < 0) {
    actor.angle = static_cast<std::uint32_t>(game.draw_below(8)) << 29;
    actor.move_count = game.draw_below(16);
    actor.sector = game.draw_below(530);
    actor.z = game.get_sector(actor.sector).floor;
  }
  actor.x += speeds[actor.angle >> 29];
  actor.y += speeds[((actor.angle >> 29) + 6) % 8];
  game.get_sector(actor.sector).visit_stamp = ++game.visit_stamp;
  if (game.draw_below(25) != 0) return;
  game.actors.push_back({game.next_id++, actor.x, actor.y, actor.z,
                         game.draw_below(1'310'720) - 655'360,
                         game.draw_below(1'310'720) - 655'360});
  game.actors.back().flight_ticks = 5 + game.draw_below(30);
}

void update_actors(Shooter& game) {
  for (Actor& actor : game.actors) {
    actor.x += actor.momentum_x;
    actor.y += actor.momentum_y;
    if (actor.flight_ticks == 0) {
      actor.momentum_x = actor.momentum_x / 32 * 29;
      actor.momentum_y = actor.momentum_y / 32 * 29;
    }
    if (actor.countdown < 0 || --actor.countdown > 0) continue;
    actor.frame = (actor.frame + 1) % (actor.is_chasing ? 8 : 2);
    actor.state = 174 + actor.frame;
    actor.countdown = actor.is_chasing ? 3 : 10;
    if (!actor.is_chasing) continue;
    chase_player(game, actor);
    if (game.draw_below(200) != 0) continue;
    actor.health -= 1 + game.draw_below(15);
    actor.momentum_x = game.draw_below(400'000) - 200'000;
    actor.momentum_y = game.draw_below(400'000) - 200'000;
  }
  game.actors.remove_if([](const Actor& actor) { return actor.flight_ticks == 1; });
  for (Actor& actor : game.actors) actor.flight_ticks -= actor.flight_ticks > 0 ? 1 : 0;
}

void update_sectors(Shooter& game) {
  ++game.tick;
  for (Light& light : game.lights) {
    if (--light.countdown > 0) continue;
    light.countdown = 1 + game.draw_below(24);
    game.get_sector(light.sector).light ^= 96;
  }
  for (Lift& lift : game.lifts) {
    game.get_sector(lift.sector).floor += lift.direction * 65'536;
    game.get_sector(lift.sector).ceiling += lift.direction * 65'536;
    if (--lift.countdown == 0) lift = {lift.sector, -lift.direction, 30 + game.draw_below(40)};
  }
}

constexpr std::uint64_t shooter_ticks = 3'500;

Path record_shooter(std::uint32_t history_budget) {
  Path path = get_scratch_path("shooter-" + std::to_string(history_budget) + ".mkr");
  std::filesystem::remove(path);
  Shooter game;
  populate_level(game);
  Watch watch("shooter", game, {.record = path, .history_budget = history_budget});
  for (std::uint64_t tick = 0; tick < shooter_ticks; ++tick) {
    update_actors(game);
    end_part("actors");
    update_sectors(game);
    watch.tick();
  }
  return path;
}

/// Reconstructs every state of `recording`, and returns the number of changed cells.
double count_logged_cells(const Recording& recording) {
  double cell_count = 0;
  RecordedHistory history(recording);
  history.seek(0);
  for (std::uint64_t tick = 0; tick < shooter_ticks; ++tick) {
    history.advance([&](const ChangeLog::Capture& capture) {
      for (const ChangeLog::Batch& batch : capture.batches)
        cell_count += static_cast<double>(batch.cells.size());
    });
  }
  return cell_count;
}

const Benchmark shooter_history{
    "history", "The recording of a shooter with 620 objects", [] {
      const Recording logged(record_shooter(default_history_budget));
      const Recording unlogged(record_shooter(0));
      require_true(has_complete_history(logged, {0, shooter_ticks}), "the history is complete");
      const auto get_tick_bytes = [](const char* name, const Recording& recording) {
        return Measurement{name, static_cast<double>(recording.get_file_bytes()), Unit::bytes}
            .divide_by(shooter_ticks);
      };
      report_ratio("A tick in the file", get_tick_bytes("every change", logged),
                   get_tick_bytes("only diagnostics", unlogged), make_max_ratio(0.6));
      double cell_count = 0;
      const double seconds = measure_seconds([&] { cell_count = count_logged_cells(logged); });
      report_measurement("Changed cells in a tick",
                         {"cells", cell_count / shooter_ticks, Unit::count});
      report_measurement("Reconstructing and checking a tick", {"MKA", seconds / shooter_ticks});
    }};

}  // namespace
}  // namespace mka::bench
