// Times each `mka` command as a process, against a command that does a similar amount of work.

#include <filesystem>
#include <format>

#include "bench.hpp"

namespace mka::bench {
namespace {

using Arguments = std::vector<std::string>;

struct GameConfig {
  std::string game;
  std::string setting;
  int step_count;
  std::string table;
  std::string column;  // A column of `table` that changes during the run.
};

Workload make_command_workload(std::string name, Arguments arguments, int exit_code = 0) {
  return {std::move(name),
          [arguments = std::move(arguments), exit_code] { run_mka(arguments, exit_code); }};
}

/// Reports the time of each of `workloads` relative to the first.
void benchmark_against_first(const GameConfig& config, const std::vector<Workload>& workloads) {
  const auto times = time_workloads(workloads, {.round_count = 3, .warm_up_round_count = 0});
  for (std::size_t index = 1; index < times.size(); ++index) {
    report_ratio(std::format("{}, {}, {} steps", config.game, config.setting, config.step_count),
                 times[index], times[0]);
  }
}

void benchmark_commands(const GameConfig& config) {
  const std::filesystem::path directory = get_scratch_path(config.setting);
  std::filesystem::create_directory(directory);
  const std::string recording = (directory / "game.mkr").string();
  const std::string save = (directory / "game.mks").string();
  const std::string faulty_recording = get_scratch_path("poked.mkr").string();
  const std::string output_path = get_scratch_path("out").string();
  const std::string cell = std::format("{}.{}:7", config.table, config.column);
  const std::string middle_step = std::to_string(config.step_count / 2);
  const auto make_run_arguments = [&](const Arguments& extra_arguments) {
    Arguments arguments{"run",          config.game, "--set",
                        config.setting, "--steps",   std::to_string(config.step_count)};
    arguments.insert(arguments.end(), extra_arguments.begin(), extra_arguments.end());
    return arguments;
  };
  run_mka(make_run_arguments({"--record", recording, "--save", save}));
  run_mka(make_run_arguments(
      {"--record", faulty_recording, "--poke", std::format("{}:{}:1", config.step_count, cell)}));

  benchmark_against_first(
      config,
      {
          make_command_workload("replay", {"replay", recording}),
          make_command_workload("run --record", make_run_arguments({"--record", output_path})),
          make_command_workload("bisect", {"bisect", faulty_recording}, 1),
          make_command_workload("trace", {"trace", recording, cell}),
          make_command_workload("cut",
                                {"cut", recording, "--from", middle_step, "-o", output_path}),
          make_command_workload("commands", {"commands", recording}),
          make_command_workload("diff of recordings", {"diff", recording, faulty_recording}, 1),
          make_command_workload("check of a recording", {"check", recording}),
          make_command_workload("salvage of a recording",
                                {"salvage", recording, "-o", output_path}),
          make_command_workload("corpus verify", {"corpus", "verify", directory.string()}),
          make_command_workload("corpus update", {"corpus", "update", directory.string()}),
          make_command_workload("audit", {"audit", recording}),
      });
  benchmark_against_first(
      config,
      {
          make_command_workload("load", {"run", config.game, "--load", save, "--steps", "0"}),
          make_command_workload("info", {"info", save}),
          make_command_workload("check", {"check", save}),
          make_command_workload("show", {"show", save, config.table, "7"}),
          make_command_workload("export", {"export", save, "--table", config.table}),
          make_command_workload("patch", {"patch", save, "--set", cell + "=1", "-o", output_path}),
          make_command_workload("migrate", {"migrate", save, "-o", output_path}),
          make_command_workload("salvage", {"salvage", save, "-o", output_path}),
      });
}

const Benchmark small{"commands/small", "Every command on small worlds", [] {
                        benchmark_commands({"scale", "pops=20000", 1'000, "pops", "wealth"});
                        benchmark_commands({"realm", "size=40", 1'000, "provinces", "food"});
                      }};

const Benchmark large{"commands/large", "Every command on large worlds", [] {
                        benchmark_commands({"scale", "pops=2000000", 100, "pops", "wealth"});
                        benchmark_commands({"realm", "size=400", 1'000, "provinces", "food"});
                      }};

}  // namespace
}  // namespace mka::bench
