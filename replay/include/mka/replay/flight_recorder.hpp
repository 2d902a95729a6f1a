#pragma once

#include <cstdint>
#include <memory>
#include <mka/replay/recorder.hpp>
#include <mka/replay/verify.hpp>
#include <span>

namespace mka {

inline constexpr int max_retained_crashes = 3;

struct FlightOptions {
  Path folder;  ///< An existing directory for the flight files.
  /// The minimum number of recent steps to retain, if the budget allows. This also holds after an
  /// undo of up to 4,096 steps.
  std::uint64_t steps = 1'000;
  /// The maximum total size of this game's files. It must be at least 2.5 times the size of a save.
  std::uint64_t budget_bytes = 256'000'000;
  std::uint32_t history_budget = default_history_budget;  ///< As in `RecorderOptions`.
};

/// Records the latest steps of a game into two alternating files. Like `Recorder`, it continues
/// across a rewind or a repair.
///
/// On construction it archives the previous game's files. Those of a crash are retained, outside
/// the budget, until `max_retained_crashes` later crashes. Those of a clean exit are retained while
/// they fit in the budget.
class FlightRecorder {
 public:
  /// `world` must outlive the recorder. Throws `ErrorKind::usage` if `options.steps` is 0 or
  /// `options.budget_bytes` is too small.
  FlightRecorder(Simulation& world, FlightOptions options, FileSystem& files = real_file_system());
  FlightRecorder(FlightRecorder&&) noexcept;
  FlightRecorder& operator=(FlightRecorder&&) noexcept;
  ~FlightRecorder();

  /// Runs and records one step. Use it instead of `Simulation::step`. Throws `ErrorKind::system` if
  /// a write fails; the world's clock then shows whether the step ran, and the next call starts a
  /// new file.
  std::span<const Outcome> step(std::span<const Command> commands = {});
  /// Writes the latest steps to `output` as one recording, and returns their range. Recording
  /// continues. The output ends with a keyframe of the current state, or with the incomplete step
  /// if that step threw.
  StepRange write(const Path& output) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Like `FlightRecorder::write`, for the latest crash in `directory`, or else for the last game. It
/// may be called after the next flight recorder has started. Throws `ErrorKind::damaged` if there
/// is no readable flight file.
StepRange write_flight(const Path& directory, const Path& output,
                       FileSystem& files = real_file_system());

}  // namespace mka
