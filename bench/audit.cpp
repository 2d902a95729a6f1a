#include <string>
#include <vector>

#include "bench.hpp"

namespace mka::bench {
namespace {

void benchmark_audit(std::string_view label, std::vector<std::string> run_arguments) {
  const std::string file = get_scratch_path("clean.mkr").string();
  run_arguments.insert(run_arguments.end(), {"--record", file});
  run_mka(run_arguments);
  const auto times = time_workloads({{"clean audit", [&] { run_mka({"audit", file}); }},
                                     {"replay", [&] { run_mka({"replay", file}); }}},
                                    {.round_count = 3, .warm_up_round_count = 0});
  report_ratio(label, times[0], times[1], make_max_ratio(10));
}

const Benchmark audit{"audit", "A clean audit, against one replay", [] {
                        benchmark_audit("scale, 730 steps", {"run", "scale", "--steps", "730"});
                        benchmark_audit("realm of size 2,000, 730 steps",
                                        {"run", "realm", "--set", "size=2000", "--steps", "730"});
                      }};

}  // namespace
}  // namespace mka::bench
