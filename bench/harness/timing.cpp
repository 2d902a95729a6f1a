#include <algorithm>
#include <chrono>

#include "bench.hpp"

namespace mka::bench {

double measure_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double compute_median(std::vector<double> values) {
  require_true(!values.empty(), "a median requires at least one value");
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<Measurement> time_workloads(const std::vector<Workload>& workloads,
                                        TimingOptions options) {
  std::vector<std::vector<double>> times(workloads.size());
  for (int round = 0; round < options.warm_up_round_count + options.round_count; ++round) {
    for (std::size_t offset = 0; offset < workloads.size(); ++offset) {
      const std::size_t index = (round + offset) % workloads.size();
      if (workloads[index].prepare) workloads[index].prepare();
      const double seconds = measure_seconds(workloads[index].run);
      if (round >= options.warm_up_round_count) times[index].push_back(seconds);
    }
  }
  std::vector<Measurement> measurements;
  for (std::size_t index = 0; index < workloads.size(); ++index)
    measurements.push_back({workloads[index].name, compute_median(times[index])});
  return measurements;
}

}  // namespace mka::bench
