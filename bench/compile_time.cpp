#include <chrono>
#include <mka/internal/process.hpp>

#include "bench.hpp"

namespace mka::bench {
namespace {

Workload make_compile_workload(const std::string& options) {
  return {options, [options] {
            detail::Process compiler({.shell_line = MKA_COMPILE_GAME " " + options});
            require_true(compiler.wait(std::chrono::minutes(10)).value().is_success(),
                         "it compiles");
          }};
}

const Benchmark compile_time{
    "compile-time", "Compiling a game's file of 40 routines", [] {
      const auto times =
          time_workloads({make_compile_workload("-O2 -g"), make_compile_workload("-O3"),
                          make_compile_workload("-O0")},
                         {.round_count = 3, .warm_up_round_count = 0});
      report_ratio("With debug information", times[0], times[2], make_max_ratio(2.5));
      report_ratio("For release", times[1], times[2]);
    }};

}  // namespace
}  // namespace mka::bench
