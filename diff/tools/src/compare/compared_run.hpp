#pragma once

#include <cstdint>
#include <memory>
#include <mka/diff/compare.hpp>
#include <mka/internal/divergence/column_history.hpp>
#include <optional>
#include <string>
#include <vector>

namespace mka::diff {

/// One state of a run.
struct RunState {
  std::uint64_t watch_number = 0;
  std::uint64_t step = 0;
  std::uint64_t fingerprint = 0;
  bool is_initial = false;  ///< It is the first that the run has of its watch.
};

/// All that a run knows about one state and the step that produced it, in the run's own schema.
struct StepDetails {
  Digest digest;
  Calendar calendar = {};
  std::shared_ptr<const StateView> state = {};
  /// The columns whose cells a recording does not hold. They have hashes, and read as zeros.
  std::vector<ColumnRef> missing_columns = {};
  std::optional<StepHistory> history = {};
  CallProfile calls = {};
};

/// One side of a comparison, as a sequence of states. The getters refer to the current state.
class ComparedRun {
 public:
  virtual ~ComparedRun() = default;

  /// Lets the run compute its next state concurrently. `read_details` may no longer be called.
  virtual void resume() {}
  /// Moves to the next state. Returns false at the end of the run, and throws unless the run ended
  /// normally and had a step.
  ///
  /// A recording does not store how the ticks of overlapping watches were interleaved, so it
  /// follows the order of `leader`, which has already advanced. `leader` may be null.
  virtual bool advance(const ComparedRun* leader) = 0;

  /// Throws if a rewind discards a state that the run has reported, since that state was only a
  /// prediction. A program runs a few more ticks for this, so call nothing afterwards.
  virtual void require_no_late_rewind() {}

  virtual const RunState& get_state() const = 0;
  virtual bool is_watch_open(std::uint64_t watch_number) const = 0;
  virtual const Schema& get_schema() const = 0;
  virtual const Identity& get_identity() const = 0;
  virtual std::uint64_t get_column_hash(ColumnRef column) = 0;
  virtual StepDetails read_details() = 0;
  /// Returns nothing for a recording, and for a program that has not ended.
  virtual std::optional<int> get_exit_code() const { return std::nullopt; }
  /// Returns, for example, "step 7 of watch 2".
  std::string format_position() const {
    const RunState& state = get_state();
    return "step " + std::to_string(state.step) +
           (state.watch_number > 1 ? " of watch " + std::to_string(state.watch_number) : "");
  }
};

/// Starts `command`. Errors name the program as `name`.
std::unique_ptr<ComparedRun> start_program_run(std::string name, const std::string& command,
                                               const CompareOptions& options);
/// Opens the series of recordings that starts with `first_file`.
std::unique_ptr<ComparedRun> open_recording_run(const SourcePtr& first_file);

}  // namespace mka::diff
