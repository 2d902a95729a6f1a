#pragma once

#include <array>
#include <chrono>
#include <mka/simulation.hpp>

#include "frame/output.hpp"

namespace mka::cli {

/// Attributes all of a run's wall time to activities.
class RunTimes {
 public:
  enum class Activity : std::uint8_t { starting, bots, steps, invariants, recording, other };
  static constexpr std::size_t activity_count = 6;

  explicit RunTimes(bool is_enabled) : is_enabled_(is_enabled) {}

  /// Adds the time since the previous call, or since construction, to `activity`.
  void record_lap(Activity activity);
  const std::array<Profile::Time, activity_count>& get_durations() const { return durations_; }

 private:
  bool is_enabled_;
  std::chrono::steady_clock::time_point lap_start_ = std::chrono::steady_clock::now();
  std::array<Profile::Time, activity_count> durations_ = {};
};

/// Prints `times`, and the time that the steps of `world` spent per phase, stage and routine.
void print_profile(const Simulation& world, const RunTimes& times, Output& out);

}  // namespace mka::cli
