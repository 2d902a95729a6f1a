// Measures the overhead of describing, fingerprinting and recording a Box2D step.

#include <chrono>
#include <cstdint>
#include <mka/replay/recorder.hpp>
#include <utility>
#include <vector>

#include "bench.hpp"
#include "define_pile.hpp"

namespace mka::bench {
namespace {

constexpr int box2d_step_count = 600;

void benchmark_box2d() {
  Attach<pile::Pile> builder("box2d");
  pile::define_game(builder);
  const auto game = std::move(builder).finish()->create(1, {.threads = 1, .profile = true});
  Recorder recorder(get_scratch_path("box2d.mkr"), *game);
  // Box2D's share is timed within each step, as two separate runs differ by more than MKA adds.
  const auto get_box2d_seconds = [&] {
    const auto& phases = game->profile().phases;
    return std::chrono::duration<double>(phases[static_cast<std::size_t>(Phase::systems)]).count();
  };
  std::vector<double> physics;
  std::vector<double> added;
  double total = 0;
  for (int step = 0; step < box2d_step_count; ++step) {
    const auto commands = game->ask_bots();
    const double before = get_box2d_seconds();
    const double step_seconds = measure_seconds([&] { recorder.step(commands); });
    physics.push_back(get_box2d_seconds() - before);
    added.push_back(step_seconds - physics.back());
    total += step_seconds;
  }
  recorder.finish();
  report_ratio("A step of 1,000 bodies, the mean",
               Measurement{"recorded", total}.divide_by(box2d_step_count),
               Measurement{"Box2D alone", get_box2d_seconds()}.divide_by(box2d_step_count),
               make_max_ratio(1.03));
  report_ratio("The median step", {"what MKA adds", compute_median(added)},
               {"Box2D alone", compute_median(physics)});
}

const Benchmark box2d{"attach/box2d", "Recording 1,000 bodies of Box2D", benchmark_box2d};

}  // namespace
}  // namespace mka::bench
