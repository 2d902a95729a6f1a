// Measures the cost of per-step diagnostics (sketches and the write log) in a recorded step.

#include <format>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

/// Wraps a simulation so that a recorder stores only the diagnostics of recording format 1.
class WithoutDiagnostics final : public Simulation {
 public:
  explicit WithoutDiagnostics(Simulation& world) : world_(world) {}

  const Profile& profile() const override { return world_.profile(); }
  const Definition& definition() const override { return world_.definition(); }
  const Clock& clock() const override { return world_.clock(); }
  const Digest& digest() const override { return world_.digest(); }
  Workers& workers() const override { return world_.workers(); }
  const Identity& identity() const override { return world_.identity(); }
  const Schema& schema() const override { return world_.schema(); }
  std::size_t rows(std::size_t table) const override { return world_.rows(table); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    return world_.read(column, range, scratch);
  }

 private:
  Probe& get_probe() const override { return probe_of(world_); }
  std::span<const Outcome> run_step(std::span<const Command> commands,
                                    StepObserver* observer) override {
    return world_.step(commands, observer);
  }

  Simulation& world_;
};

void benchmark_diagnostics(const std::string& game, int step_count, double max_ratio) {
  const auto definition = Catalog{corpus::list_games()}.define(game, {});
  const auto measured_world = definition->create(1, {.threads = 1});
  const auto baseline_world = definition->create(1, {.threads = 1});
  WithoutDiagnostics baseline(*baseline_world);
  Recorder measured_recorder(get_scratch_path("with.mkr"), *measured_world,
                             {.keyframe_interval = 0});
  Recorder baseline_recorder(get_scratch_path("without.mkr"), baseline, {.keyframe_interval = 0});
  const std::uint64_t start_bytes = measured_recorder.get_bytes_written();
  const auto make_stepper = [step_count](Simulation& world, Recorder& recorder) {
    return [step_count, &world, &recorder] {
      for (int step = 0; step < step_count; ++step) recorder.step(world.ask_bots());
    };
  };
  const auto times =
      time_workloads({{"with diagnostics", make_stepper(*measured_world, measured_recorder)},
                      {"without", make_stepper(*baseline_world, baseline_recorder)}},
                     {.round_count = 121});
  require_true(measured_world->fingerprint() == baseline_world->fingerprint(),
               "diagnostics change no fingerprint");
  report_ratio(std::format("A recorded step of {}", game), times[0].divide_by(step_count),
               times[1].divide_by(step_count), make_max_ratio(max_ratio));
  const auto get_step_bytes = [&](const char* name, const Recorder& recorder) {
    return Measurement{name, static_cast<double>(recorder.get_bytes_written() - start_bytes),
                       Unit::bytes}
        .divide_by(static_cast<double>(measured_world->clock().step));
  };
  report_ratio(std::format("A step of {} in the file", game),
               get_step_bytes("with diagnostics", measured_recorder),
               get_step_bytes("without", baseline_recorder), make_max_ratio(4));
}

const Benchmark diagnostics{"evidence", "The cost of per-step diagnostics", [] {
                              benchmark_diagnostics("scale", 2, 1.05);
                              benchmark_diagnostics("realm", 30, 1.10);
                            }};

}  // namespace
}  // namespace mka::bench
