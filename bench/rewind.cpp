// Checks that the cost of a checkpoint, a frame and a rewind is proportional to the changed data.

#include <cstring>
#include <mka/frames.hpp>
#include <mka/game.hpp>
#include <mka/replay/rewind.hpp>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

constexpr std::size_t tile_rows = 2'000'000;
constexpr std::uint64_t rewind_step_count = 8;
// Checkpoints allocate new memory until the buffer is full, so the warm-up must fill it.
constexpr TimingOptions warm_timing = {.round_count = 31, .warm_up_round_count = 12};

struct Tile : Table<"tiles"> {
  using Heat = Column<Tile, "heat", std::int64_t>;
  using Water = Column<Tile, "water", std::int64_t>;
  using Ore = Column<Tile, "ore", std::int64_t>;
  using Soil = Column<Tile, "soil", std::int64_t>;
  using Wind = Column<Tile, "wind", std::int64_t>;
};

/// Creates a world in which each step changes a different 1% of the leaves.
World create_tile_world() {
  Game game("tiles");
  game.table<Tile::Heat, Tile::Water, Tile::Ore, Tile::Soil, Tile::Wind>({.rows = tile_rows});
  game.system(
      "change", Every::step,
      [](Now now, Entities<Tile> tiles, WriteAny<Tile::Heat> heat, WriteAny<Tile::Water> water,
         WriteAny<Tile::Ore> ore, WriteAny<Tile::Soil> soil, WriteAny<Tile::Wind> wind) {
        const auto first = static_cast<std::size_t>(now.step * 37 % 100) * leaf_rows;
        for (std::size_t row = first; row < tile_rows; row += 100 * leaf_rows) {
          const auto tile = tiles[row];
          ++heat[tile];
          ++water[tile];
          ++ore[tile];
          ++soil[tile];
          ++wind[tile];
        }
      });
  World world(std::move(game).finish(), 1, {.threads = 1});
  // Makes every page of the world resident.
  for (int step = 0; step < 100; ++step) world.step();
  return world;
}

/// Times `measured` against a `memcpy` of the total size of the world's cells.
void benchmark_against_memcpy(std::string_view label, const World& world, const Workload& measured,
                              double max_ratio) {
  const std::vector<std::byte> from(static_cast<std::size_t>(state_bytes(world)), std::byte{1});
  std::vector<std::byte> to(from.size());
  const auto copy = [&] {
    std::memcpy(to.data(), from.data(), from.size());
    do_not_optimize(to);
  };
  const auto times = time_workloads({measured, {"memcpy of the state", copy}}, warm_timing);
  report_ratio(label, times[0], times[1], make_max_ratio(max_ratio));
}

void benchmark_checkpoints(const std::string& description, World& world, double max_ratio) {
  const auto step = [&] { world.step(); };
  {
    Rewinder rewinder(world, {.steps = rewind_step_count});
    benchmark_against_memcpy("Checkpointing a step " + description, world,
                             {"keep", [&] { rewinder.keep(); }, step}, max_ratio);
    require_true(compute_digest(*rewinder.at(rewinder.last_step()), world.workers()).fingerprint ==
                     world.fingerprint(),
                 "the checkpoint has the world's cells");
  }
  Frames frames(world);
  const auto read_frame_and_step = [&] {
    frames.latest();
    world.step();
  };
  benchmark_against_memcpy("Publishing a frame " + description, world,
                           {"publish", [&] { frames.publish(); }, read_frame_and_step}, max_ratio);
  const auto step_and_publish = [&] {
    world.step();
    frames.publish();
  };
  const auto times =
      time_workloads({{"latest", [&] { frames.latest(); }, step_and_publish}}, warm_timing);
  report_measurement("Acquiring that frame, on the reader's thread", times[0]);
  require_true(frames.latest().fingerprint() == world.fingerprint(), "the frame is the last step");
}

const Benchmark checkpoints{"rewind/keep", "Checkpointing a step, and publishing a frame", [] {
                              World tiles = create_tile_world();
                              benchmark_checkpoints("where 1% of the leaves change", tiles, 0.1);
                              World scale(Catalog{corpus::list_games()}.create("scale", {}), 1,
                                          {.threads = 1});
                              benchmark_checkpoints("of scale", scale, 0.5);
                            }};

const Benchmark rewinding{
    "rewind/back", "Rewinding 8 steps", [] {
      World world = create_tile_world();
      Rewinder rewinder(world, {.steps = rewind_step_count});
      const std::uint64_t start = world.clock().step;
      const std::uint64_t fingerprint = world.fingerprint();
      const auto run_steps = [&] {
        while (world.clock().step < start + rewind_step_count) {
          world.step();
          rewinder.keep();
        }
      };
      benchmark_against_memcpy("Rewinding 8 steps where 1% change in each", world,
                               {"rewind", [&] { rewinder.rewind_to(start); }, run_steps}, 0.2);
      require_true(compute_digest(world, world.workers()).fingerprint == fingerprint,
                   "the fingerprint is restored");
    }};

}  // namespace
}  // namespace mka::bench
