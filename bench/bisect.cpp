#include <string>

#include "bench.hpp"

namespace mka::bench {
namespace {

/// The target for a bisect is 1.2 times the replay time, plus 50 ms to locate the cell.
void compare_with_replay(std::string_view label, const Measurement& bisect,
                         const Measurement& replay) {
  report_ratio(label, bisect, replay, make_max_ratio(1.2 + 0.05 / replay.value));
}

void benchmark_bisect(std::string_view label, std::vector<std::string> run_arguments,
                      const std::string& poke) {
  const std::string file = get_scratch_path("poked.mkr").string();
  run_arguments.insert(run_arguments.end(), {"--poke", poke, "--record", file});
  run_mka(run_arguments);
  const auto bisect = [&] { run_mka({"bisect", file, "--json", "--no-cause"}, 1); };
  const auto times = time_workloads(
      {{"bisect", bisect}, {"replay to the divergence", [&] { run_mka({"replay", file}, 1); }}},
      {.round_count = 3, .warm_up_round_count = 0});
  bisect();
  require_true(read_last_output().contains("\"recorded\":"), "the bisect proves the cell");
  compare_with_replay(label, times[0], times[1]);
}

const Benchmark bisect{"bisect", "From one recording to the cell that differs", [] {
                         benchmark_bisect("scale, step 1", {"run", "scale", "--steps", "30"},
                                          "1:pops.wealth:1999999:1");
                         benchmark_bisect("scale, step 700", {"run", "scale", "--steps", "730"},
                                          "700:pops.size:1234567:1");
                         benchmark_bisect("minimal, step 100,000",
                                          {"run", "minimal", "--steps", "100000"},
                                          "100000:villages.grain:7:1");
                       }};

}  // namespace
}  // namespace mka::bench
