#include <cstdlib>
#include <format>
#include <string>
#include <vector>

#include "bench.hpp"

namespace mka::bench {
namespace {

constexpr int tick_count = 10'000;

std::string format_game_command(int ticks, std::string_view arguments = {}) {
  return std::format("'{}' {} {}", MKA_COMPARE_GAME, ticks, arguments);
}

std::vector<std::string> make_continue_arguments(int ticks) {
  return {"compare", format_game_command(ticks), format_game_command(ticks, "1"), "--continue"};
}

void benchmark_compare() {
  const std::string game = format_game_command(tick_count);
  const std::string faulty_game = format_game_command(tick_count, "1");
  const std::string file = get_scratch_path("golden.mkr").string();
  const std::string record_command = std::format("MKA_RECORD='{}' {}", file, game);
  // NOLINTNEXTLINE(bugprone-command-processor, cert-env33-c): the command is this build's game.
  require_true(std::system(record_command.c_str()) == 0, "the game records itself");
  const auto times = time_workloads(
      {{"two equal programs", [&] { run_mka({"compare", game}); }},
       {"--ignore", [&] { run_mka({"compare", game, faulty_game, "--ignore", "units.hp"}); }},
       {"--continue", [&] { run_mka(make_continue_arguments(tick_count), 1); }},
       {"other description",
        [&] { run_mka({"compare", game, format_game_command(tick_count, "0 extended")}); }},
       {"a recording and a program", [&] { run_mka({"compare", file, game}); }},
       {"two recordings", [&] { run_mka({"compare", file, file}); }}},
      {.round_count = 3});
  for (std::size_t index = 1; index < times.size(); ++index)
    report_ratio("10,000 ticks of 1,000 units", times[index], times[0], make_max_ratio(1.5));

  const auto long_arguments = make_continue_arguments(10 * tick_count);
  const Measurement long_time{"--continue", measure_seconds([&] { run_mka(long_arguments, 1); })};
  report_ratio("ten times the ticks", long_time, times[2], make_max_ratio(12));
  report_ratio("ten times the ticks", measure_peak_memory(long_arguments, 1),
               measure_peak_memory(make_continue_arguments(tick_count), 1), make_max_ratio(1.1));
}

const Benchmark compare{"compare", "Comparing watched programs and recordings", benchmark_compare};

}  // namespace
}  // namespace mka::bench
