#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Times drift between machines and minutes, so each measurement is printed beside a baseline from
// the same run:
//
//   const Benchmark sum{"sum", "Summing a column", [] {
//     const auto times = time_workloads({{"MKA", sum_column}, {"raw array", sum_array}});
//     report_ratio("2 million rows", times[0], times[1], make_max_ratio(1.05));
//   }};

namespace mka::bench {

/// Registers a benchmark; define it at namespace scope. `mka_bench NAME` runs the benchmarks named
/// NAME or NAME/*.
struct Benchmark {
  Benchmark(std::string name, std::string summary, std::function<void()> run);
};

enum class Unit { seconds, bytes, count };

struct Measurement {
  std::string name;
  double value = 0;
  Unit unit = Unit::seconds;

  /// Returns the measurement for one of `count` equal shares, such as one step of a run.
  Measurement divide_by(double count) const { return {name, value / count, unit}; }
};

// Measuring.

struct Workload {
  std::string name;
  std::function<void()> run;
  std::function<void()> prepare = {};  ///< Called before each run, and not timed.
};

struct TimingOptions {
  int round_count = 9;
  int warm_up_round_count = 1;
};

/// Runs `workloads` in interleaved rounds, rotating their order, and returns the median time of
/// each.
std::vector<Measurement> time_workloads(const std::vector<Workload>& workloads,
                                        TimingOptions options = {});

double measure_seconds(const std::function<void()>& work);
double compute_median(std::vector<double> values);

/// Prevents the compiler from eliminating the computation of `value`.
template <class Value>
void do_not_optimize(const Value& value) {
  asm volatile("" : : "g"(&value) : "memory");
}

// Reporting, as the rows of a Markdown table.

/// A bound on the ratio of a measurement to its baseline.
struct Target {
  enum class Kind { none, at_most, at_least };
  Kind kind = Kind::none;
  double ratio = 0;
};
constexpr Target make_max_ratio(double ratio) { return {Target::Kind::at_most, ratio}; }
constexpr Target make_min_ratio(double ratio) { return {Target::Kind::at_least, ratio}; }

void report_ratio(std::string_view label, const Measurement& measured, const Measurement& baseline,
                  Target target = {});
/// Prints a measurement that has no baseline.
void report_measurement(std::string_view label, const Measurement& measured);
/// Throws `std::runtime_error`, which fails the benchmark, if `condition` is false. `message`
/// states the expectation.
void require_true(bool condition, std::string_view message);

// Files and programs.

/// Returns the path of `name` in a directory under `TMPDIR`, which is removed after each benchmark.
std::filesystem::path get_scratch_path(std::string_view name);

/// Runs this build's `mka` with `arguments`. Fails the benchmark unless it exits with `exit_code`.
void run_mka(const std::vector<std::string>& arguments, int exit_code = 0);
/// Returns the standard output of the last `run_mka` call.
std::string read_last_output();
/// Runs `mka` as `run_mka` does, and returns its peak resident memory.
Measurement measure_peak_memory(const std::vector<std::string>& arguments, int exit_code = 0);

}  // namespace mka::bench
