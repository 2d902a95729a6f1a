// Checks that costs are proportional to the changed data, not to the size of the world.

#include <format>
#include <mka/game.hpp>
#include <mka/world.hpp>

#include "bench.hpp"

namespace mka::bench {
namespace {

constexpr std::size_t default_row_count = 2'000'000;
constexpr std::uint32_t location_count = 30'000;

struct Location : Table<"places"> {
  using Height = Column<Location, "height", std::int32_t>;
};

/// As wide as a scale pop.
template <auto... key_traits>
struct Unit : Table<"units", dynamic> {
  using At = Column<Unit, "place", Ref<Location>, key_traits...>;
  using Size = Column<Unit, "size", std::int64_t>;
  using Wealth = Column<Unit, "wealth", std::int64_t>;
  using Mood = Column<Unit, "mood", std::int64_t>;
  using Skill = Column<Unit, "skill", std::int64_t>;
};
using Ungrouped = Unit<>;
using Grouped = Unit<group_key>;
using Fame = NumberVar<Location, "fame">;

template <class U, class Change>
World create_unit_world(std::size_t rows, Change change,
                        Regrouping strategy = Regrouping::cheapest) {
  Game game("units");
  game.table<Location::Height>({.rows = location_count});
  game.table<typename U::At, typename U::Size, typename U::Wealth, typename U::Mood,
             typename U::Skill>({.rows = rows + 2'000});
  game.start("fill", [rows](Create<typename U::At, typename U::Size> create) {
    for (std::size_t row = 0; row < rows; ++row)
      create({static_cast<std::uint32_t>(row * location_count / rows)}, 1);
  });
  game.system("change", Every::step, change);
  return {std::move(game).finish(), 1, {.threads = 1, .profile = true, .regrouping = strategy}};
}

Workload make_step_workload(std::string name, World& world) {
  return {std::move(name), [&world] { world.step(); }};
}

const Benchmark scattered{
    "store/scattered", "A step that touches 100 scattered cells", [] {
      World world = create_unit_world<Ungrouped>(
          default_row_count,
          [](Entities<Ungrouped> units, Random<"pick"> rng, WriteAny<Ungrouped::Size> size) {
            for (std::uint32_t draw = 0; draw < 100; ++draw)
              ++size[units[rng.pick(the_world, units.size(), draw)]];
          });
      const auto times = time_workloads(
          {make_step_workload("the step", world),
           {"full rehash", [&] { do_not_optimize(compute_digest(world, world.workers())); }}},
          {.round_count = 21});
      report_ratio("100 cells of 2 million rows", times[0], times[1], make_max_ratio(0.02));
    }};

template <class Make>
void benchmark_scaling(std::string_view label, std::size_t base_count, const Make& make_world) {
  World large = make_world(10 * base_count);
  World small = make_world(base_count);
  const auto times =
      time_workloads({make_step_workload(std::format("among {}", 10 * base_count), large),
                      make_step_workload(std::format("among {}", base_count), small)},
                     {.round_count = 31});
  report_ratio(label, times[0], times[1], make_max_ratio(2));
}

const Benchmark turnover{
    "store/turnover", "Creations and deletions in an ungrouped table", [] {
      benchmark_scaling("1,000 creations and 1,000 deletions", default_row_count,
                        [](std::size_t rows) {
                          return create_unit_world<Ungrouped>(
                              rows, [](Entities<Ungrouped> units, Random<"pick"> rng,
                                       Create<Ungrouped::Size> create, Destroy<Ungrouped> destroy) {
                                for (std::uint32_t draw = 0; draw < 1'000; ++draw) {
                                  destroy(units[rng.pick(the_world, units.size(), draw)]);
                                  create(draw);
                                }
                              });
                        });
    }};

const Benchmark variables{
    "store/variables", "Variable writes in a large store", [] {
      benchmark_scaling(
          "1,000 variable writes, half of them new", 1'000'000, [](std::size_t count) {
            Game game("variables");
            game.table<Location::Height>({.rows = 2 * count});
            game.variables<Fame>();
            game.start("fill", [](Entities<Location> locations, WriteVar<Fame> fame) {
              for (std::size_t row = 0; row < locations.size(); row += 2)
                fame.set(locations[row], 1);
            });
            game.system("praise", Every::step,
                        [](Entities<Location> locations, Random<"pick"> rng, WriteVar<Fame> fame) {
                          for (std::uint32_t draw = 0; draw < 1'000; ++draw)
                            fame.set(locations[rng.pick(the_world, locations.size(), draw)], draw);
                        });
            return World(std::move(game).finish(), 1, {.threads = 1});
          });
    }};

const Benchmark regrouping{
    "store/regrouping", "Regrouping 0.1% of 2 million rows", [] {
      const auto move_units = [](Entities<Grouped> units, Random<"pick"> rng,
                                 WriteAny<Grouped::At> location) {
        for (std::uint32_t draw = 0; draw < 2 * units.size() / 1'000; draw += 2) {
          location[units[rng.pick(the_world, units.size(), draw)]] = {
              static_cast<std::uint32_t>(rng.pick(the_world, location_count, draw + 1))};
        }
      };
      World movers = create_unit_world<Grouped>(default_row_count, move_units);
      World sorted =
          create_unit_world<Grouped>(default_row_count, move_units, Regrouping::full_sort);
      const auto times = time_workloads(
          {make_step_workload("movers only", movers), make_step_workload("full sort", sorted)});
      require_true(movers.fingerprint() == sorted.fingerprint(),
                   "both strategies produce the same bytes");
      const auto get_regrouping_time = [](const Measurement& step, const World& world) {
        const std::chrono::duration<double> total =
            world.profile().phases[static_cast<std::size_t>(Phase::regrouping)];
        return Measurement{step.name, total.count()}.divide_by(
            static_cast<double>(world.profile().steps));
      };
      report_ratio("Regrouping", get_regrouping_time(times[0], movers),
                   get_regrouping_time(times[1], sorted), make_max_ratio(1.0 / 3));
      report_ratio("The complete step, rehashing included", times[0], times[1]);
    }};

}  // namespace
}  // namespace mka::bench
