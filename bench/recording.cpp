// Measures the cost of recording, and the time to seek to any step of a recording.

#include <algorithm>
#include <format>
#include <mka/replay/player.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/load.hpp>
#include <mka/state/snapshot.hpp>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

constexpr std::uint64_t twelve_years = 12 * days_per_year;

World create_world(std::string_view game) {
  return {Catalog{corpus::list_games()}.create(game), 1, {.threads = 1}};
}

struct Costs {
  double baseline = 0;
  double recorded = 0;
  std::vector<double> keyframes;
};

/// A recorded world computes diagnostics within its steps, so the baseline is a second world. The
/// two alternate every 30 steps, as separate runs differ by more than the recording overhead.
Costs measure_recording(World& world, const Path& file, std::uint64_t steps) {
  constexpr std::uint64_t interleave_steps = 30;
  Costs costs;
  World baseline(world.rules(), 1, {.threads = 1});
  Recorder recorder(file, world);
  for (std::uint64_t step = 1; step <= steps; ++step) {
    const auto commands = world.ask_bots();
    std::span<const Outcome> outcomes;
    costs.recorded += measure_seconds([&] {
      recorder.begin_step(commands);
      outcomes = world.step(commands);
    });
    const double end_step_seconds = measure_seconds([&] { recorder.end_step(outcomes); });
    if (step % default_keyframe_interval == 0) {
      costs.keyframes.push_back(end_step_seconds);
    } else {
      costs.recorded += end_step_seconds;
    }
    while ((step % interleave_steps == 0 || step == steps) && baseline.clock().step < step) {
      const auto baseline_commands = baseline.ask_bots();
      costs.baseline += measure_seconds([&] { baseline.step(baseline_commands); });
    }
  }
  recorder.finish();
  require_true(baseline.fingerprint() == world.fingerprint(),
               "both worlds have the same fingerprint");
  return costs;
}

void report_costs(std::string_view game, World& world, const Path& file, bool has_targets) {
  const Costs costs = measure_recording(world, file, twelve_years);
  const auto make_target = [&](double ratio) {
    return has_targets ? make_max_ratio(ratio) : Target{};
  };
  const Measurement baseline = Measurement{"not recorded", costs.baseline}.divide_by(twelve_years);
  const Measurement logged = Measurement{"recorded", costs.recorded}.divide_by(twelve_years);
  const Measurement keyframe{"keyframe", compute_median(costs.keyframes)};
  report_ratio(std::format("A {} step, besides keyframes", game), logged, baseline,
               make_target(1.05));
  report_ratio(std::format("A {} step, with its share of the default keyframes", game),
               {"recorded", logged.value + keyframe.divide_by(default_keyframe_interval).value},
               baseline, game == "realm" ? make_max_ratio(1.22) : Target{});
  Snapshot copy;
  const auto copying =
      time_workloads({{"copying the world", [&] { copy.assign(world, world.workers()); }}});
  report_ratio(std::format("The pause for a {} keyframe", game), keyframe, copying[0]);
  report_ratio(std::format("The pause for a {} keyframe, in steps", game), keyframe, baseline,
               make_target(2));

  const Recording recording(file);
  std::uint64_t bytes = recording.get_file_bytes();
  for (const Keyframe& stored : recording.get_keyframes()) bytes -= stored.bytes;
  report_measurement(
      std::format("A {} step in the file, besides keyframes", game),
      Measurement{"recorded", static_cast<double>(bytes), Unit::bytes}.divide_by(twelve_years));
  report_measurement(
      std::format("A {} keyframe in the file", game),
      {"keyframe", static_cast<double>(recording.get_keyframes().back().bytes), Unit::bytes});
}

/// Times the worst-case seek: to the step before the last keyframe.
void benchmark_seek(World& world, const Path& file) {
  const Path save = get_scratch_path("world.mks");
  write_save(world, save, world.workers());
  const std::uint64_t target = Recording(file).get_keyframes().back().step - 1;
  const auto seek = [&] {
    Player player(Recording(file), world.rules(), {.threads = 1}, target);
    require_true(!player.seek(target), "the replay does not diverge");
  };
  const auto run_baseline = [&] {
    do_not_optimize(load_world(world.rules(), Save(save), {.world = {.threads = 1}}));
    World loaded = load_world(world.rules(), Save(save), {.world = {.threads = 1}}).world;
    for (int step = 0; step < 400; ++step) loaded.step();
  };
  const auto times = time_workloads({{"seeking", seek}, {"400 steps and two loads", run_baseline}},
                                    {.round_count = 5});
  report_ratio("The slowest seek in twelve years of scale", times[0], times[1], make_max_ratio(1));
}

const Benchmark cost{"recording/cost", "Recording twelve years, and seeking in them", [] {
                       World scale = create_world("scale");
                       report_costs("scale", scale, get_scratch_path("scale.mkr"), true);
                       benchmark_seek(scale, get_scratch_path("scale.mkr"));
                       World realm = create_world("realm");
                       report_costs("realm", realm, get_scratch_path("realm.mkr"), false);
                     }};

const Benchmark memory{
    "recording/memory", "Peak memory by a recording's length", [] {
      const std::string file = get_scratch_path("long.mkr").string();
      const auto measure_peaks = [&](const std::string& steps) {
        std::array measurements{measure_peak_memory({"run", "scale", "--set", "pops=5000",
                                                     "--steps", steps, "--record", file}),
                                measure_peak_memory({"replay", file})};
        for (Measurement& measurement : measurements) measurement.name = steps + " steps";
        return measurements;
      };
      const auto short_run = measure_peaks("10000");
      const auto long_run = measure_peaks("100000");
      report_ratio("Recording a small world", long_run[0], short_run[0], make_max_ratio(1.05));
      report_ratio("Replaying it", long_run[1], short_run[1], make_max_ratio(1.05));

      const Measurement arena{"arena", static_cast<double>(create_world("scale").get_arena_bytes()),
                              Unit::bytes};
      report_ratio("Recording scale, with keyframes",
                   measure_peak_memory({"run", "scale", "--steps", "900", "--record", file}), arena,
                   make_max_ratio(1.3));
      report_ratio("Replaying it", measure_peak_memory({"replay", file}), arena,
                   make_max_ratio(1.3));
    }};

}  // namespace
}  // namespace mka::bench
