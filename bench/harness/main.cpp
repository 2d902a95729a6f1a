
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <map>
#include <print>
#include <stdexcept>

#include "bench.hpp"

namespace mka::bench {
namespace {

struct Entry {
  std::string summary;
  std::function<void()> run;
};

std::multimap<std::string, Entry>& get_registry() {
  static std::multimap<std::string, Entry> entries;
  return entries;
}

int met_target_count = 0;
int missed_target_count = 0;
std::filesystem::path scratch_directory;

std::string format_measurement(const Measurement& measurement) {
  const double value = measurement.value;
  const auto format_scaled = [&](double size, std::string_view unit) {
    return std::format("{}: {:.4g} {}", measurement.name, value / size, unit);
  };
  if (measurement.unit == Unit::count) return std::format("{}: {:.7g}", measurement.name, value);
  if (measurement.unit == Unit::bytes)
    return value >= 1e6   ? format_scaled(1e6, "MB")
           : value >= 1e3 ? format_scaled(1e3, "kB")
                          : format_scaled(1, "B");
  if (value >= 1e-3) return value >= 1 ? format_scaled(1, "s") : format_scaled(1e-3, "ms");
  return value >= 1e-6 ? format_scaled(1e-6, "us") : format_scaled(1e-9, "ns");
}

bool matches_filter(std::string_view filter, std::string_view name) {
  return name == filter || name.starts_with(std::string(filter) + '/');
}

bool run_benchmark(const std::string& name, const Entry& entry) {
  std::println("\n### {}: {}\n\n| What | Measurement | Baseline | Ratio | Target | |", name,
               entry.summary);
  std::println("|---|---|---|---|---|---|");
  bool passed = true;
  try {
    entry.run();
  } catch (const std::exception& error) {
    std::println(stderr, "{} failed: {}", name, error.what());
    passed = false;
  }
  if (!scratch_directory.empty()) std::filesystem::remove_all(scratch_directory);
  scratch_directory.clear();
  return passed;
}

void print_usage() {
  std::println("Usage: mka_bench [NAME]...\nRuns the benchmarks named, or all of these:\n");
  for (const auto& [name, entry] : get_registry()) std::println("  {:<22} {}", name, entry.summary);
}

int run_benchmarks(const std::vector<std::string_view>& names) {
  for (const auto filter : names) {
    if (std::ranges::any_of(get_registry(),
                            [&](auto& entry) { return matches_filter(filter, entry.first); }))
      continue;
    print_usage();
    if (filter == "--help" || filter == "--list") return 0;
    std::println(stderr, "\nThere is no benchmark called {}.", filter);
    return 2;
  }
  int failure_count = 0;
  for (const auto& entry : get_registry()) {
    const auto matches_entry = [&](auto filter) { return matches_filter(filter, entry.first); };
    if (names.empty() || std::ranges::any_of(names, matches_entry))
      failure_count += run_benchmark(entry.first, entry.second) ? 0 : 1;
  }
  std::println("\n{} targets met, {} missed; {} benchmarks could not finish.", met_target_count,
               missed_target_count, failure_count);
  return failure_count == 0 ? 0 : 1;
}

}  // namespace

Benchmark::Benchmark(std::string name, std::string summary, std::function<void()> run) {
  get_registry().emplace(std::move(name), Entry{std::move(summary), std::move(run)});
}

void report_ratio(std::string_view label, const Measurement& measured, const Measurement& baseline,
                  Target target) {
  require_true(measured.unit == baseline.unit,
               "a measurement and its baseline must have the same unit");
  const double ratio = measured.value / baseline.value;
  std::string target_cells = "|";
  if (target.kind != Target::Kind::none) {
    const bool is_upper_bound = target.kind == Target::Kind::at_most;
    const bool is_met = is_upper_bound ? ratio <= target.ratio : ratio >= target.ratio;
    ++(is_met ? met_target_count : missed_target_count);
    target_cells = std::format("at {} {:.3g} | {}", is_upper_bound ? "most" : "least", target.ratio,
                               is_met ? "met" : "MISSED");
  }
  std::println("| {} | {} | {} | {:.3g} | {} |", label, format_measurement(measured),
               format_measurement(baseline), ratio, target_cells);
}

void report_measurement(std::string_view label, const Measurement& measured) {
  std::println("| {} | {} | | | | |", label, format_measurement(measured));
}

void require_true(bool condition, std::string_view message) {
  if (!condition) throw std::runtime_error(std::string(message));
}

std::filesystem::path get_scratch_path(std::string_view name) {
  if (scratch_directory.empty()) {
    std::string pattern = std::filesystem::temp_directory_path() / "mka-bench-XXXXXX";
    require_true(mkdtemp(pattern.data()) != nullptr, "the temporary directory must be writable");
    scratch_directory = pattern;
  }
  return scratch_directory / name;
}

}  // namespace mka::bench

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return mka::bench::run_benchmarks({argv + 1, argv + argc});
}
