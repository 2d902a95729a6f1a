// Checks that time and memory scale linearly with input size, and stay constant over a long game.

#include <array>
#include <format>

#include "bench.hpp"

namespace mka::bench {
namespace {

using Arguments = std::vector<std::string>;

struct Cost {
  Measurement time;
  Measurement memory;
};

Cost measure_cost(const std::string& name, const Arguments& arguments) {
  Cost cost;
  cost.time = {name, measure_seconds([&] { cost.memory = measure_peak_memory(arguments); })};
  cost.memory.name = name;
  return cost;
}

/// Returns the costs of recording a game and of replaying it, which verifies every step.
std::array<Cost, 2> record_and_replay(const std::string& name, Arguments run_arguments) {
  const std::string recording = get_scratch_path("game.mkr").string();
  run_arguments.insert(run_arguments.end(), {"--record", recording});
  return {measure_cost(name, run_arguments), measure_cost(name, {"replay", recording})};
}

void compare_sizes(std::string_view label, const Arguments& default_arguments,
                   const Arguments& tenfold_arguments) {
  const auto small = record_and_replay("default", default_arguments);
  const auto large = record_and_replay("ten times", tenfold_arguments);
  for (std::size_t index = 0; index < small.size(); ++index) {
    const auto title = std::format("{}, {}", label, index == 0 ? "recording" : "replaying");
    report_ratio(title + ": time", large[index].time, small[index].time, make_max_ratio(12));
    report_ratio(title + ": memory", large[index].memory, small[index].memory, make_max_ratio(12));
  }
}

const Benchmark tenfold{
    "growth/tenfold", "Ten times the default size", [] {
      compare_sizes("20 million pops", {"run", "scale", "--steps", "365"},
                    {"run", "scale", "--steps", "365", "--set", "pops=20000000"});
      compare_sizes("realm's entities, variables and commands",
                    {"run", "realm", "--steps", "10000"},
                    {"run", "realm", "--steps", "10000", "--set", "size=400"});
      // A new realm fills up over its first decades, and its steps cost more.
      const std::string save = get_scratch_path("grown.mks").string();
      run_mka({"run", "realm", "--steps", "20000", "--save", save});
      compare_sizes("realm's steps", {"run", "realm", "--load", save, "--steps", "10000"},
                    {"run", "realm", "--load", save, "--steps", "100000"});
    }};

void benchmark_600_years(const std::string& game, const std::string& keyframes, Target memory) {
  const auto measure_years = [&](int years) {
    return record_and_replay(
        std::format("{} years", years),
        {"run", game, "--steps", std::to_string(365 * years), "--keyframes", keyframes});
  };
  const auto short_run = measure_years(12);
  const auto long_run = measure_years(600);
  for (std::size_t index = 0; index < long_run.size(); ++index) {
    const auto title = std::format("{}, {}", game,
                                   index == 0 ? "recording" : "replaying to the same fingerprints");
    report_measurement(title + ": time", long_run[index].time);
    report_ratio(title + ": memory", long_run[index].memory, short_run[index].memory, memory);
  }
}

const Benchmark long_realm{"growth/realm", "600 years of realm, whose archives grow",
                           [] { benchmark_600_years("realm", "400", {}); }};

// A keyframe every ten years keeps the file near a gigabyte.
const Benchmark long_scale{"growth/scale", "600 years of scale",
                           [] { benchmark_600_years("scale", "3650", make_max_ratio(1.1)); }};

}  // namespace
}  // namespace mka::bench
