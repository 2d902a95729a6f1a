// Measures the cost of a step: against baseline implementations, and by thread count and size.

#include <algorithm>
#include <format>
#include <mka/game.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>
#include <mka/world.hpp>
#include <numeric>
#include <random>

#include "baselines/scale_baselines.hpp"
#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

constexpr int steps_per_round = 30;

std::shared_ptr<const Rules> make_scale_rules(std::size_t pops) {
  return Catalog{corpus::list_games()}.create("scale", {{"pops", std::to_string(pops)}});
}

std::int64_t sum_column(const StateView& view, std::string_view table, std::string_view column) {
  const ColumnRef column_ref = view.schema().column_named(table, column);
  const auto cells = read_cells(view, column_ref, {0, view.rows(column_ref.table)});
  return static_cast<std::int64_t>(std::accumulate(cells.begin(), cells.end(), std::uint64_t{0}));
}

template <class Stepper>
Workload make_step_workload(std::string name, Stepper& stepper, int steps = steps_per_round) {
  return {std::move(name), [&stepper, steps] {
            for (int step = 0; step < steps; ++step) stepper.step();
          }};
}

/// Records without keyframes, whose cost recording.cpp measures.
struct RecordedWorld {
  RecordedWorld(std::size_t pops, unsigned threads)
      : world(make_scale_rules(pops), 1, {.threads = threads}),
        recorder(get_scratch_path(std::format("{}-{}.mkr", pops, threads)), world,
                 {.keyframe_interval = 0}) {}

  void step() { recorder.step(); }

  World world;
  Recorder recorder;
};

struct HashingBaseline {
  void step() {
    world->step();
    do_not_optimize(world->compute_fingerprint(hashing));
  }

  std::string name;
  std::unique_ptr<ScaleBaseline> world;
  Hashing hashing;
  Target target;
};

void benchmark_baselines(std::size_t pops, bool has_targets) {
  RecordedWorld one(pops, 1);
  const ScaleStart start{read_columns(one.world), one.world.clock().seed, one.world.clock().date()};
  std::vector<HashingBaseline> baselines;
  for (const auto& [name, make] :
       {std::pair<std::string, decltype(&make_array_loops)>{"plain loops", make_array_loops},
        {"EnTT", make_entt_world}}) {
    baselines.push_back(
        {name + ", no fingerprint", make(start), Hashing::nothing, make_max_ratio(1.25)});
    baselines.push_back(
        {name + ", hashing written arrays", make(start), Hashing::written_arrays, {}});
    baselines.push_back(
        {name + ", hashing all state", make(start), Hashing::all_arrays, make_max_ratio(0.5)});
  }
  std::vector<Workload> all{make_step_workload("MKA", one)};
  for (HashingBaseline& baseline : baselines)
    all.push_back(make_step_workload(baseline.name, baseline));
  const auto times = time_workloads(all);
  const Columns final_columns = read_columns(one.world);
  for (std::size_t index = 0; index < baselines.size(); ++index) {
    require_true(baselines[index].world->get_columns() == final_columns,
                 baselines[index].name + " ends with MKA's value in every cell");
    report_ratio(std::format("Step of {} pops, one thread; MKA fingerprints and records", pops),
                 times[0].divide_by(steps_per_round), times[index + 1].divide_by(steps_per_round),
                 has_targets ? baselines[index].target : Target{});
  }
}

const Benchmark baseline_comparison{"step/rivals", "A scale step against plain loops and EnTT", [] {
                                      benchmark_baselines(2'000'000, true);
                                      benchmark_baselines(333'333, false);
                                    }};

const Benchmark threads{"step/threads", "A scale step by thread count", [] {
                          RecordedWorld one(2'000'000, 1);
                          RecordedWorld two(2'000'000, 2);
                          RecordedWorld many(2'000'000, 16);
                          const auto times =
                              time_workloads({make_step_workload("1 thread", one, 100),
                                              make_step_workload("2 threads", two, 100),
                                              make_step_workload("16 threads", many, 100)});
                          report_ratio("Scale step, recorded", times[1].divide_by(100),
                                       times[0].divide_by(100), make_max_ratio(1 / 1.8));
                          report_ratio("Scale step, recorded", times[2].divide_by(100),
                                       times[1].divide_by(100), make_max_ratio(1.15));
                        }};

const Benchmark sums{
    "step/sums", "Twelve years of scale at five thread counts", [] {
      std::vector<std::uint64_t> first;
      for (const unsigned count : {1, 2, 4, 8, 16}) {
        World world(make_scale_rules(2'000'000), 1, {.threads = count});
        std::vector<std::uint64_t> fingerprints;
        const double seconds = measure_seconds([&] {
          while (fingerprints.size() < 4'380) {
            world.step();
            fingerprints.push_back(world.fingerprint());
          }
        });
        if (first.empty()) first = fingerprints;
        require_true(fingerprints == first, "every fingerprint equals that of one thread");
        require_true(sum_column(world, "pops", "size") == 240139130264379 &&
                         sum_column(world, "pops", "wealth") == 2363082313240361 &&
                         sum_column(world, "locations", "growth") == 15475254 &&
                         sum_column(world, "countries", "treasury") == 3047432520144055,
                     "the sums are those of the independent implementation");
        report_measurement("4,380 steps, with equal fingerprints and the expected sums",
                           {std::format("{} threads", count), seconds});
      }
    }};

const Benchmark days{"step/days", "Step time by day of the month", [] {
                       World world(make_scale_rules(2'000'000), 1, {.threads = 1});
                       std::array<std::vector<double>, 31> times;
                       for (int step = 0; step < 5 * days_per_year; ++step) {
                         auto& day_times = times[world.clock().date().day() - 1];
                         day_times.push_back(measure_seconds([&] { world.step(); }));
                       }
                       std::vector<double> medians;
                       for (const auto& day_times : times)
                         medians.push_back(compute_median(day_times));
                       const auto [fastest, slowest] = std::ranges::minmax(medians);
                       report_ratio("Median step by day of the month", {"slowest day", slowest},
                                    {"fastest day", fastest}, make_max_ratio(1.1));
                     }};

struct Cell : Table<"cells"> {
  using Value = Column<Cell, "value", std::int64_t>;
};

/// Returns `count` systems, each with its own column. If `is_chained`, they all write one column,
/// and so require one stage each.
std::shared_ptr<const Rules> make_small_system_rules(std::size_t count, Every every,
                                                     bool is_chained) {
  RulesBuilder game("small");
  game.add_table({"cells", TableKind::fixed, {}}, {.rows = 8});
  for (std::size_t index = 0; index < count; ++index) {
    const std::string name = std::format("value{}", index);
    game.add_column("cells", {name, Type::i64});
    auto body = [](Rows<Cell> cells, Write<Cell::Value> value) {
      for (auto cell : cells) ++value[cell];
    };
    Routine routine = detail::bind_routine<Role::system, Rows<Cell>, Write<Cell::Value>>(body);
    routine.name = name;
    routine.every = every;
    routine.requirements[0].name = is_chained ? "value0" : name;
    game.add_routine(std::move(routine));
  }
  return std::move(game).finish();
}

/// Returns the time of a step with the default thread count.
Measurement benchmark_default_threads(std::string_view label,
                                      const std::shared_ptr<const Rules>& rules) {
  constexpr int steps = 1'000;
  World default_world(rules, 1);
  World one(rules, 1, {.threads = 1});
  const auto times = time_workloads({make_step_workload("default threads", default_world, steps),
                                     make_step_workload("1 thread", one, steps)},
                                    {.round_count = 21});
  report_ratio(label, times[0].divide_by(steps), times[1].divide_by(steps), make_max_ratio(1.03));
  return times[0].divide_by(steps);
}

const Benchmark small{
    "step/small", "Small worlds and small systems", [] {
      benchmark_default_threads("Step of 20,000 pops", make_scale_rules(20'000));
      benchmark_default_threads("Step of 150,000 pops", make_scale_rules(150'000));
      benchmark_default_threads("Step of realm, without bots",
                                Catalog{corpus::list_games()}.create("realm"));
      const Measurement limit{"1 microsecond", 1e-6};
      for (const auto& [label, every, is_chained] :
           {std::tuple{"300 tiny systems in one stage", Every::day, false},
            {"300 tiny systems in 300 stages", Every::day, true},
            {"300 idle systems in 300 stages", Every::year, true}}) {
        const Measurement step =
            benchmark_default_threads(label, make_small_system_rules(300, every, is_chained));
        report_ratio(std::format("{}, each", label), step.divide_by(300), limit, make_max_ratio(1));
      }
    }};

struct Chained : Table<"chained"> {
  using Leader = Column<Chained, "leader", std::int64_t>;
  using Follower = Column<Chained, "follower", std::int64_t>;
};

/// The columns `value0` to `valueN`, each but the first with a system that follows the one before.
std::shared_ptr<const Rules> make_chain_rules(std::size_t systems, std::size_t rows) {
  RulesBuilder game("chain");
  game.add_table({"chained", TableKind::fixed, {}}, {.rows = rows});
  game.add_column("chained", {"value0", Type::i64});
  for (std::size_t index = 1; index <= systems; ++index) {
    auto body = [](Rows<Chained> cells, ReadOwn<Chained::Leader> leader,
                   Write<Chained::Follower> value) {
      for (auto cell : cells) value[cell] = compute_follower(value[cell], leader[cell]);
    };
    Routine routine = detail::bind_routine<Role::system, Rows<Chained>, ReadOwn<Chained::Leader>,
                                           Write<Chained::Follower>>(body);
    routine.name = std::format("value{}", index);
    routine.every = Every::step;
    routine.requirements[0].name = std::format("value{}", index - 1);
    routine.requirements[1].name = routine.name;
    game.add_column("chained", {routine.name, Type::i64});
    game.add_routine(std::move(routine));
  }
  return std::move(game).finish();
}

struct ChainedLoops {
  void step() { update_followers(arrays, batch_rows); }

  std::vector<std::vector<std::int64_t>> arrays;
  std::size_t batch_rows;
};

void benchmark_chain() {
  constexpr std::size_t systems = 10;
  constexpr std::size_t rows = 2'000'000;
  constexpr int steps = 10;
  World world(make_chain_rules(systems, rows), 1, {.threads = 1});
  ChainedLoops unbatched{{systems + 1, std::vector<std::int64_t>(rows)}, rows};
  const ColumnRef first = world.schema().column_named("chained", "value0");
  for (std::size_t row = 0; row < rows; row += 997) {
    probe_of(world).poke(first, row, row);
    unbatched.arrays[0][row] = static_cast<std::int64_t>(row);
  }
  // These loops hash nothing, so they show the limit that memory bandwidth sets.
  ChainedLoops batched{unbatched.arrays, chunk_rows};
  const auto times =
      time_workloads({make_step_workload("MKA", world, steps),
                      make_step_workload("plain loops, no fingerprint", unbatched, steps),
                      make_step_workload("the same, batch by batch", batched, steps)});
  const Columns final_columns = read_columns(world);
  require_true(unbatched.arrays == batched.arrays, "the loops reach the same cells");
  for (std::size_t index = 0; index <= systems; ++index) {
    require_true(final_columns.at(std::format("chained.value{}", index)) == unbatched.arrays[index],
                 "MKA reaches the same cells");
  }
  const std::string label = "Ten systems over 2 million rows, one thread; MKA fingerprints";
  report_ratio(label, times[0].divide_by(steps), times[1].divide_by(steps),
               make_max_ratio(1 / 1.7));
  report_ratio(label, times[0].divide_by(steps), times[2].divide_by(steps));
}

const Benchmark chain{"step/chain", "Ten light systems in a chain over one table", benchmark_chain};

struct Total {
  std::int64_t sum = 0;

  void merge(const Total& other) { sum += other.sum; }
  static constexpr auto record = describe("total", "sum");
};

const Benchmark column_sum{
    "step/sum", "Summing one field of 2 million rows", [] {
      constexpr std::size_t rows = 2'000'000;
      std::int64_t system_sum = 0;
      Game game("sum");
      game.table<Cell::Value>({.rows = rows});
      game.start("fill", [](Entities<Cell> cells, WriteAny<Cell::Value> value) {
        for (auto cell : cells) value[cell] = static_cast<std::int64_t>(cell.index());
      });
      game.system("sum", Every::step,
                  [](Rows<Cell> cells, Read<Cell::Value> value, Reduce<Total> total) {
                    for (auto cell : cells) total->sum += value[cell];
                  });
      game.message([&system_sum](Total total) { system_sum = total.sum; });
      World world(std::move(game).finish(), 1, {.threads = 1});

      using Pop = std::array<std::int64_t, 6>;  // About the size of a scale pop.
      // Uses the column's own memory, as the cached share of 16 MB varies with its address.
      const std::span raw(reinterpret_cast<const std::int64_t*>(world.read(
                              world.schema().column_named("cells", "value"), {0, rows}, nullptr)),
                          rows);
      std::vector<Pop> structs;
      std::vector<std::unique_ptr<Pop>> objects;
      for (const std::int64_t value : raw) {
        structs.push_back({value});
        objects.push_back(std::make_unique<Pop>(structs.back()));
      }
      std::ranges::shuffle(objects, std::mt19937(1));
      const auto make_sum_workload = [&](std::string name, auto sum) {
        const auto check_sum = [&system_sum, sum] {
          require_true(sum() == system_sum, "the sums agree");
        };
        return Workload{std::move(name), check_sum,
                        check_sum};  // An untimed first pass warms the cache equally.
      };
      world.step();
      const Workload system = make_sum_workload("a system, with the rest of its step",
                                                [&] { return world.step(), system_sum; });
      const auto raw_times = time_workloads(
          {system, make_sum_workload("raw array", [&] { return sum_array(raw.data(), rows); })},
          {.round_count = 101});
      report_ratio("Sum of 2 million rows", raw_times[0], raw_times[1], make_max_ratio(1.03));
      const auto times = time_workloads(
          {
              system,
              make_sum_workload("array of structs",
                                [&] {
                                  return std::transform_reduce(
                                      structs.begin(), structs.end(), std::int64_t{0}, std::plus{},
                                      [](const Pop& pop) { return pop[0]; });
                                }),
              make_sum_workload("scattered objects",
                                [&] {
                                  return std::transform_reduce(
                                      objects.begin(), objects.end(), std::int64_t{0}, std::plus{},
                                      [](const auto& pop) { return (*pop)[0]; });
                                }),
          },
          {.round_count = 21});
      for (std::size_t index = 1; index < times.size(); ++index) {
        report_ratio("Sum of 2 million rows", times[0], times[index]);
      }
    }};

}  // namespace
}  // namespace mka::bench
