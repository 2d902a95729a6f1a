// Formulas in WebAssembly against the same systems in C++, each as the only system of a step.

#include <array>
#include <cstdlib>
#include <format>
#include <fstream>
#include <mka/game.hpp>
#include <mka/internal/text.hpp>
#include <mka/world.hpp>

#include "bench.hpp"

namespace mka::bench {
namespace {

struct Town : Table<"towns"> {
  using Wage = Column<Town, "wage", std::uint64_t>;
};

struct Pop : Table<"pops"> {
  using Home = Column<Pop, "town", Ref<Town>>;
  using Size = Column<Pop, "size", std::uint64_t>;
  using Wealth = Column<Pop, "wealth", std::uint64_t>;
  using Mood = Column<Pop, "mood", double>;
};

constexpr std::size_t repetition_count = 4;
constexpr std::uint32_t town_count = 30'000;
constexpr std::uint32_t pop_count = 2'000'000;

void initialize_world(Entities<Town> towns, Entities<Pop> pops, Random<"start"> rng,
                      WriteAny<Town::Wage> wage, WriteAny<Pop::Home> home,
                      WriteAny<Pop::Size> size) {
  for (auto town : towns) wage[town] = rng.pick(town, 100'000);
  for (auto pop : pops) {
    home[pop] =
        Ref<Town>{static_cast<std::uint32_t>(std::uint64_t{town_count} * pop.index() / pop_count)};
    size[pop] = rng.pick(pop, 10'000) + 1;
  }
}

void run_light_formula(Rows<Pop> pops, Read<Pop::Size> size, Write<Pop::Wealth> wealth) {
  for (auto pop : pops) wealth[pop] += size[pop] * 3 - (wealth[pop] >> 9);
}
constexpr const char* light_wat = R"((param $wealth i64) (param $size i64) (result i64)
  (i64.add (local.get $wealth) (i64.sub (i64.mul (local.get $size) (i64.const 3))
                                        (i64.shr_u (local.get $wealth) (i64.const 9)))))";

void run_reference_formula(Rows<Pop> pops, Read<Pop::Size> size, Read<Pop::Home> home,
                           Read<Town::Wage> wage, Write<Pop::Wealth> wealth) {
  for (auto pop : pops) wealth[pop] += size[pop] * wage[home[pop]] >> 16;
}
constexpr const char* reference_wat =
    R"((param $wealth i64) (param $size i64) (param $wage i64) (result i64)
  (i64.add (local.get $wealth) (i64.shr_u (i64.mul (local.get $size) (local.get $wage)) (i64.const 16))))";

void run_random_formula(Rows<Pop> pops, Random<"bench.luck"> rng, Write<Pop::Wealth> wealth) {
  for (auto pop : pops) wealth[pop] += rng.pick(pop, 1'000);
}
constexpr const char* random_wat = R"((param $wealth i64) (param $roll i32) (result i64)
  (i64.add (local.get $wealth) (i64.extend_i32_u (local.get $roll))))";

constexpr int heavy_rounds = 12;
void run_heavy_formula(Rows<Pop> pops, Read<Pop::Size> size, Write<Pop::Mood> mood) {
  for (auto pop : pops) {
    const auto people = static_cast<double>(static_cast<std::int32_t>(size[pop]));
    double x = mood[pop];
#pragma GCC unroll 12
    for (int round = 0; round < heavy_rounds; ++round)
      x = (x * 0.75 + people) / (x * x * 0.001 + 1.5);
    mood[pop] = x;
  }
}
std::string make_heavy_wat() {
  std::string text = R"((param $x f64) (param $size i64) (result f64) (local $people f64)
    (local.set $people (f64.convert_i32_s (i32.wrap_i64 (local.get $size)))))";
  for (int round = 0; round < heavy_rounds; ++round) {
    text += R"((local.set $x (f64.div
      (f64.add (f64.mul (local.get $x) (f64.const 0.75)) (local.get $people))
      (f64.add (f64.mul (f64.mul (local.get $x) (local.get $x)) (f64.const 0.001)) (f64.const 1.5)))))";
  }
  return text + "(local.get $x)";
}

/// The length of the loop is 16 plus some bits of the row's size.
template <std::uint64_t bits>
void run_loop_formula(Rows<Pop> pops, Read<Pop::Size> size, Write<Pop::Wealth> wealth) {
  for (auto pop : pops) {
    std::uint64_t sum = wealth[pop];
    for (std::uint64_t remaining = 16 + (size[pop] & bits); remaining != 0; --remaining)
      sum += size[pop] - (sum >> 7);
    wealth[pop] = sum;
  }
}
std::string make_loop_wat(int bits) {
  return std::format(R"((param $sum i64) (param $size i64) (result i64) (local $left i64)
    (local.set $left (i64.add (i64.const 16) (i64.and (local.get $size) (i64.const {}))))
    (loop $again
      (local.set $sum (i64.add (local.get $sum)
                               (i64.sub (local.get $size) (i64.shr_u (local.get $sum) (i64.const 7)))))
      (br_if $again (i64.ne (local.tee $left (i64.sub (local.get $left) (i64.const 1))) (i64.const 0))))
    (local.get $sum))",
                     bits);
}

void define_tables(Game& game) {
  game.table<Town::Wage>({.rows = town_count});
  game.table<Pop::Home, Pop::Size, Pop::Wealth, Pop::Mood>({.rows = pop_count});
  game.start<initialize_world>("start");
}

/// A native stream can have any name, so the C++ baseline can draw the mod's random numbers.
template <auto system>
void define_native(Game& game) {
  define_tables(game);
  game.system<system>("f", Every::day);
}

struct FormulaCase {
  const char* label;
  void (*native)(Game&);
  std::string wat;
  std::string output;  ///< Also the first input.
  std::string inputs;
  double max_ratio;
};

Catalog make_modded_catalog(const FormulaCase& formula) {
  const std::filesystem::path directory = get_scratch_path("mod");
  std::filesystem::create_directories(directory);
  std::ofstream(directory / "f.wat") << "(module (func (export \"f\") " << formula.wat << "))";
  std::ofstream(directory / "mod.json") << std::format(
      R"({{"name": "bench", "version": "1", "module": "f.wat", "formulas": [{{"name": "f",
           "table": "pops", "every": "day", "inputs": [{0}, {1}], "outputs": [{0}]}}]}})",
      formula.output, formula.inputs);
  return {{{"game", "", define_tables}}, {directory}};
}

void benchmark_formula(const FormulaCase& formula) {
  const auto rules = make_modded_catalog(formula).create("game");
  const auto native_rules = Catalog{{{"game", "", formula.native}}}.create("game");
  for (const unsigned threads : {1U, 2U}) {
    std::array<Measurement, 2> times{{{"mod"}, {"C++"}}};
    // A world's memory address can change a light step's time by 10%, so the allocation order
    // alternates.
    for (std::size_t repetition = 0; repetition < repetition_count; ++repetition) {
      World first(repetition % 2 == 0 ? rules : native_rules, 1, {.threads = threads});
      World second(repetition % 2 == 0 ? native_rules : rules, 1, {.threads = threads});
      const auto pair_times = time_workloads(
          {{"", [&] { first.step(); }}, {"", [&] { second.step(); }}}, {.round_count = 7});
      require_true(first.fingerprint() == second.fingerprint(), "the mod and the C++ system agree");
      times[repetition % 2].value += pair_times[0].value / repetition_count;
      times[1 - repetition % 2].value += pair_times[1].value / repetition_count;
    }
    report_ratio(std::format("{}, {}", formula.label, mka::format_quantity(threads, "thread")),
                 times[0], times[1], make_max_ratio(formula.max_ratio));
  }
}

void benchmark_mod_loading(const FormulaCase& formula) {
  const Catalog catalog = make_modded_catalog(formula);
  const auto load_mod = [&] { do_not_optimize(catalog.create("game")); };
  const auto times = time_workloads(
      {{"compiling", load_mod, [] { std::filesystem::remove_all(get_scratch_path("cache")); }}},
      {.round_count = 3});
  report_measurement("loading a mod for the first time", times[0]);
  report_measurement("loading it again", time_workloads({{"from the cache", load_mod}})[0]);
}

const Benchmark mods{
    "mods", "A step of one formula on 2 million rows, against C++", [] {
      setenv("MKA_CACHE", get_scratch_path("cache").c_str(), 1);
      const std::string wealth = R"({"column": "wealth", "type": "u64"})";
      const std::string size = R"({"column": "size", "type": "u64"})";
      const std::vector<FormulaCase> cases{
          {"light", define_native<run_light_formula>, light_wat, wealth, size, 1.1},
          {"light, through a reference", define_native<run_reference_formula>, reference_wat,
           wealth, size + R"(, {"column": "town.wage", "type": "u64"})", 1.1},
          {"light, with a random number", define_native<run_random_formula>, random_wat, wealth,
           R"({"random": "luck", "below": 1000})", 1.1},
          {"heavy", define_native<run_heavy_formula>, make_heavy_wat(),
           R"({"column": "mood", "type": "f64"})", size, 1.1},
          {"inner loop of fixed length", define_native<run_loop_formula<0>>, make_loop_wat(0),
           wealth, size, 1.5},
          {"inner loop of varying length", define_native<run_loop_formula<7>>, make_loop_wat(7),
           wealth, size, 1.5}};
      for (const FormulaCase& formula : cases) benchmark_formula(formula);
      benchmark_mod_loading(cases[3]);
      unsetenv("MKA_CACHE");
    }};

}  // namespace
}  // namespace mka::bench
